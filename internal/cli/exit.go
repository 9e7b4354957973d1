package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/management"
)

// The exit codes. Scripts rely on them.
const (
	ExitFailure     = 1 // the broker could not start, go on or stop, or it refused a request
	ExitUsage       = 2 // a command or setting is wrong
	exitUnreachable = 3
	exitDenied      = 4
	exitNotFound    = 5
	exitIncomplete  = 6 // the command ran, and found or left something amiss
	exitInterrupted = 130
)

type codedError struct {
	error
	code int
}

func (e codedError) ExitCode() int { return e.code }

func failf(code int, format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), code}
}

// ExitCode returns the exit code for a command's error.
func ExitCode(err error) int {
	var coder kong.ExitCoder
	switch status := management.Status(err); {
	case errors.As(err, &coder):
		return coder.ExitCode()
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, management.ErrUnreachable):
		return exitUnreachable
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return exitDenied
	case status == http.StatusNotFound:
		return exitNotFound
	}
	return ExitFailure
}
