// Package cli holds the commands that operate a running broker through its
// management API. They work with Leveret and with RabbitMQ, and know nothing of
// either's insides.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// maxInputBytes bounds a body or a file of definitions. Brokers take less.
const maxInputBytes = 512 << 20

// A Process is what a command may use of the process that runs it.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Environ        []string
}

// The variables that these commands read.
const (
	urlVariable          = "LEVERET_URL"
	userVariable         = "LEVERET_USER"
	passwordVariable     = "LEVERET_PASSWORD"
	passwordFileVariable = "LEVERET_PASSWORD_FILE"
	caFileVariable       = "LEVERET_CA_FILE"
	newPasswordVariable  = "LEVERET_NEW_PASSWORD"
	fromPasswordVariable = "LEVERET_FROM_PASSWORD"
	toPasswordVariable   = "LEVERET_TO_PASSWORD"
)

// Variables lists the environment variables that these commands read.
var Variables = []string{
	urlVariable, userVariable, passwordVariable, passwordFileVariable, caFileVariable,
	newPasswordVariable, fromPasswordVariable, toPasswordVariable,
}

func (p *Process) variable(name string) string {
	for _, pair := range p.Environ {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// read returns the contents of a file, or of standard input for "-".
func (p *Process) read(ctx context.Context, path string) ([]byte, error) {
	return interruptibly(ctx, func() ([]byte, error) {
		input := p.Stdin
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			input = file
		}
		data, err := io.ReadAll(io.LimitReader(input, maxInputBytes+1))
		if len(data) > maxInputBytes {
			return nil, fmt.Errorf("%s is over %d bytes", path, maxInputBytes)
		}
		return data, err
	})
}

// interruptibly abandons a read when ctx ends, since a signal does not end it.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
