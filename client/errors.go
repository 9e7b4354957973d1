package client

import (
	"errors"

	"github.com/leveretmq/leveret/codec"
)

// An Error is the broker's refusal. With [errors.Is] it matches any of the same Code.
type Error struct {
	Code int // a status of the protocol
	Text string
}

func (e *Error) Error() string {
	return "leveret: " + (&codec.Error{Code: codec.ReplyCode(e.Code), Text: e.Text}).Error()
}

// Is compares codes.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

func refusal(code codec.ReplyCode, text string) error { return &Error{int(code), text} }

// The broker's refusals, for [errors.Is].
var (
	ErrQueueFull     = refusal(codec.ContentTooLarge, "a queue is full")
	ErrForced        = refusal(codec.ConnectionForced, "the broker has closed the connection")
	ErrAccessRefused = refusal(codec.AccessRefused, "access is refused")
	ErrNotFound      = refusal(codec.NotFound, "it does not exist")
	ErrLocked        = refusal(codec.ResourceLocked, "the queue is exclusive to another connection")
	ErrPrecondition  = refusal(codec.PreconditionFailed, "a rule or a limit is broken")
	ErrBusy          = refusal(codec.ResourceError, "the broker is short of resources")
	ErrNotAllowed    = refusal(codec.NotAllowed, "it is not allowed")
	ErrUnsupported   = refusal(codec.NotImplemented, "it is not supported")
)

var (
	// ErrClosed means that the connection, channel or subscription has been closed.
	ErrClosed = errors.New("leveret: closed")
	// ErrConnectionLost wraps the cause of a connection's end.
	ErrConnectionLost = errors.New("leveret: connection lost")
	// ErrFateUnknown means that a message was sent, or may have been, and that no
	// answer has come. It wraps the reason.
	ErrFateUnknown = errors.New("leveret: the message may or may not have been published")
	// ErrUnroutable means that no queue took a message.
	ErrUnroutable = errors.New("leveret: no queue took the message")
	// ErrStale means that a delivery has gone back to its queue, because its
	// connection or its channel has ended.
	ErrStale = errors.New("leveret: the delivery has gone back to its queue")
	// ErrSettled means that a delivery has been acked or rejected before.
	ErrSettled = errors.New("leveret: the delivery is settled already")
	// ErrInvalid wraps what is wrong with an argument. Nothing was sent.
	ErrInvalid = errors.New("leveret: invalid argument")
)
