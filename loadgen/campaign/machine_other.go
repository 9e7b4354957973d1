//go:build !linux

package campaign

import "syscall"

func defaultCPUs() (brokers, load string) { return "", "" }

func syncDisk(string) { _ = syscall.Sync() }
