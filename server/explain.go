package server

import (
	"errors"
	"io"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

var replyCodes = map[broker.Kind]codec.ReplyCode{
	broker.NotFound:           codec.NotFound,
	broker.AccessRefused:      codec.AccessRefused,
	broker.ResourceLocked:     codec.ResourceLocked,
	broker.PreconditionFailed: codec.PreconditionFailed,
	broker.NotAllowed:         codec.NotAllowed,
	broker.NotImplemented:     codec.NotImplemented,
	broker.ResourceExhausted:  codec.ResourceError,
}

// Explain gives an error its reply code, which is the same in both protocols.
func Explain(err error) *codec.Error {
	e := &codec.Error{Code: codec.InternalError, Text: err.Error()}
	if refusal, ok := errors.AsType[*broker.Error](err); ok {
		e.Code = replyCodes[refusal.Kind]
	} else if malformed, ok := errors.AsType[*codec.Error](err); ok {
		e = malformed
	}
	return e
}

// LogLoss logs the cause that Handler.Closed was given, if there is one.
func (c *Conn) LogLoss(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = errors.New("the client hung up without closing")
	}
	if cause != nil {
		c.loop.server.cfg.Logger.Info("connection lost", "client", c.remote.String(), "cause", cause)
	}
}
