package broker

import (
	"errors"
	"fmt"
)

// A Kind says what went wrong, for a protocol to turn into its own code.
type Kind int

// The kinds of error.
const (
	NotFound Kind = iota + 1
	AccessRefused
	ResourceLocked
	PreconditionFailed
	NotAllowed
	NotImplemented
	ResourceExhausted
)

// An Error is a refused request. Where RabbitMQ refuses the same, the text is
// in its form, since some clients match it.
type Error struct {
	Kind Kind
	Text string
}

func (e *Error) Error() string { return e.Text }

func errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Text: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) error {
	return errorf(NotImplemented, format+" is not supported", args...)
}

func inequivalent(field string, object fmt.Stringer, received, current any) error {
	return errorf(PreconditionFailed, "inequivalent arg '%s' for %s: received '%v' but current is '%v'", field, object, received, current)
}

func hasKind(err error, kind Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}
