package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// diskFilesystem names the file system of dir, and refuses one in memory, where
// a sync costs nothing.
func diskFilesystem(dir string) (string, error) {
	out, err := exec.Command("df", "--output=fstype", "--", dir).CombinedOutput()
	words := strings.Fields(string(out))
	if err != nil || len(words) == 0 {
		return "", fmt.Errorf("find the file system of %s: %w: %s", dir, err, strings.Join(words, " "))
	}
	name := words[len(words)-1]
	if name == "tmpfs" || name == "ramfs" {
		return "", fmt.Errorf("%s is in memory (%s): give a --dir on a disk", dir, name)
	}
	return name, nil
}

func describeMachine() string {
	model := runtime.GOARCH
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // The description does without what it cannot read.
	for line := range strings.Lines(string(cpuinfo)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			model = strings.TrimSpace(value)
			break
		}
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return fmt.Sprintf("%s, %d CPUs, Linux %s", model, runtime.NumCPU(), strings.TrimSpace(string(kernel)))
}
