package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/leveretmq/leveret/internal/plain"
)

// MaxSecretBytes bounds a file that holds a password.
const MaxSecretBytes = 4 << 10

// password returns a password from a file, or else from a variable, or else from
// the terminal. With none of those, the error says to use the flag or the variable.
func (p *Process) password(ctx context.Context, what, flag, file, variable string) (string, error) {
	if file != "" {
		return ReadSecret(file)
	} else if value := p.variable(variable); value != "" {
		return value, nil
	}
	fd, ok := terminal(p.Stdin)
	if !ok {
		return "", failf(ExitUsage, "there is no terminal to ask for the %s: use %s or %s", what, flag, variable)
	}
	return p.prompt(ctx, fd, "Type the "+what)
}

func (p *Process) prompt(ctx context.Context, fd int, question string) (string, error) {
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// An abandoned read would leave the echo off.
	defer func() { _ = term.Restore(fd, state) }()
	fmt.Fprint(p.Stderr, plain.Text(question), ": ")
	defer fmt.Fprintln(p.Stderr)
	typed, err := interruptibly(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	return string(typed), err
}

// ReadSecret returns a file's one line, without what editors put around it.
func ReadSecret(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSecretBytes+1))
	if err != nil {
		return "", err
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n")
	if secret == "" || len(data) > MaxSecretBytes || strings.ContainsAny(secret, "\x00\r\n") {
		return "", fmt.Errorf("%s must hold one line of UTF-8 text, of 1 to %d bytes", path, MaxSecretBytes)
	}
	return secret, nil
}
