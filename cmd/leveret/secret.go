package main

import (
	"errors"
	"fmt"

	"github.com/leveretmq/leveret/internal/cli"
)

// readPasswordFile puts the contents of the password file, if there is one, in
// the place of the password.
func (s *settings) readPasswordFile() (err error) {
	if s.FirstUser != "" && s.FirstPassword == "" && s.FirstPasswordFile == "" {
		return fmt.Errorf("the first user %q needs a password: set LEVERET_FIRST_PASSWORD_FILE or LEVERET_FIRST_PASSWORD", s.FirstUser)
	} else if s.FirstPasswordFile == "" {
		return nil
	} else if s.FirstPassword != "" {
		return errors.New("first-password and first-password-file are both set")
	}
	if s.FirstPassword, err = cli.ReadSecret(s.FirstPasswordFile); err != nil {
		return fmt.Errorf("first-password-file: %w", err)
	}
	return nil
}
