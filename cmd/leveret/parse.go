package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/cli"
)

// An invocation is a command with its settings gathered from every source.
type invocation struct {
	parsed   *kong.Context
	settings settings
	warnings []string // about variables that were ignored
}

// fields holds a pointer to each field of a settings struct, by flag name.
type fields map[string]any

// parse resolves the settings: flags win over variables, variables over the
// file, and the file over defaults. A bad value is an error even if it loses.
func parse(args, environ []string) (invocation, error) {
	var all commands
	parser, err := kong.New(&all, defaults, kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Name("leveret"), kong.Description("Leveret is an AMQP 0-9-1 message broker."))
	if err != nil {
		return invocation{}, err
	}
	if len(args) == 0 {
		return invocation{}, errors.New("a command is needed: serve runs the broker, and --help lists the others")
	} else if args[0] == "--version" {
		args = []string{"version"}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return invocation{}, err
	}
	if parsed.Command() != "serve" {
		return invocation{parsed: parsed}, nil
	}

	// Kong's own sources would rank the file above variables, take an empty
	// variable for a value, and blame the flag for a mistake in the file.
	targets := make(fields)
	for _, flag := range parsed.Selected().Flags {
		targets[flag.Name] = flag.Target.Addr().Interface()
	}
	variables := readVariables(environ)
	if path := cmp.Or(all.Serve.Config, variables[variableName(configFlag)]); path != "" {
		if err := applyFile(targets, path); err != nil {
			return invocation{}, err
		}
	}
	warnings, err := applyVariables(targets, variables)
	if err != nil {
		return invocation{}, err
	}
	// Put the flags that were given back on top.
	if _, err := parsed.Apply(); err != nil {
		return invocation{}, err
	}
	if err := all.Serve.readPasswordFile(); err != nil {
		return invocation{}, err
	}
	if err := all.Serve.config(io.Discard).Validate(); err != nil {
		return invocation{}, err
	}
	return invocation{parsed: parsed, settings: all.Serve, warnings: warnings}, nil
}

// readPasswordFile puts the contents of the password file, if there is one, in
// the place of the password.
func (s *settings) readPasswordFile() (err error) {
	switch {
	case s.FirstUser != "" && s.FirstPassword == "" && s.FirstPasswordFile == "":
		return fmt.Errorf("the first user %q needs a password: set LEVERET_FIRST_PASSWORD_FILE or LEVERET_FIRST_PASSWORD", s.FirstUser)
	case s.FirstPasswordFile == "":
		return nil
	case s.FirstPassword != "":
		return errors.New("first-password and first-password-file are both set")
	}
	if s.FirstPassword, err = cli.ReadSecret(s.FirstPasswordFile); err != nil {
		return fmt.Errorf("first-password-file: %w", err)
	}
	return nil
}
