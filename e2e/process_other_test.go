//go:build !linux

package e2e

import (
	"errors"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

func anonymousBytes(int) (int, error) { return 0, errors.ErrUnsupported }
