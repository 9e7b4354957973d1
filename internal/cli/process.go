// Package cli holds the commands that operate a running broker through its
// management API. They work with Leveret and with RabbitMQ, and know nothing of
// either's insides.
package cli

import "io"

// A Process is what a command may use of the process that runs it.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Environ        []string
}
