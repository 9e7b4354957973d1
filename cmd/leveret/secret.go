package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const maxSecretBytes = 4 << 10

// readPasswordFile puts the contents of the password file, if there is one, in
// the place of the password.
func (s *settings) readPasswordFile() (err error) {
	if s.FirstPasswordFile == "" {
		return nil
	} else if s.FirstPassword != "" {
		return errors.New("first-password and first-password-file are both set")
	}
	if s.FirstPassword, err = readSecret(s.FirstPasswordFile); err != nil {
		return fmt.Errorf("first-password-file: %w", err)
	}
	return nil
}

// readSecret returns a file's one line, without what editors put around it.
func readSecret(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSecretBytes+1))
	if err != nil {
		return "", err
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n")
	if secret == "" || len(data) > maxSecretBytes || strings.ContainsAny(secret, "\x00\r\n") {
		return "", fmt.Errorf("%s must hold one line of UTF-8 text, of 1 to %d bytes", path, maxSecretBytes)
	}
	return secret, nil
}
