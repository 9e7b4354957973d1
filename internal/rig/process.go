package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	stopTimeout  = 30 * time.Second
	logTailBytes = 2 << 10
)

// A process is a child that leads its own process group, with its output in a
// file.
type process struct {
	name    string
	pid     int
	logPath string
	exited  chan struct{}
}

// spawn starts a program that lives until the broker's Stop. It gets this
// process's environment with env added, less any broker settings.
func (b *Broker) spawn(env []string, program string, args ...string) (*process, error) {
	p := &process{name: filepath.Base(program), exited: make(chan struct{})}
	p.logPath = filepath.Join(b.dir, p.name+".out")
	log, err := os.Create(p.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := Command(context.Background(), b.opts.CPUs, program, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isBrokerSetting), env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // The log says more than the status does.
	}()
	go func() {
		select {
		case <-b.opts.Kill:
			_ = p.stop(syscall.SIGKILL) // The broker's Stop says if it is still there.
		case <-p.exited:
		}
	}()
	b.processes = append(b.processes, p)
	return p, nil
}

func isBrokerSetting(variable string) bool {
	return strings.HasPrefix(variable, "LEVERET_") ||
		strings.HasPrefix(variable, "RABBITMQ_") ||
		strings.HasPrefix(variable, "ERL_")
}

// await polls ready until it holds, the process exits or ctx ends.
func (p *process) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		select {
		case <-p.exited:
			return fmt.Errorf("%s exited: %s", p.name, p.logTail())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w: %s", p.name, ctx.Err(), p.logTail())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// output is all that the process has printed so far.
func (p *process) output() []byte {
	out, _ := os.ReadFile(p.logPath) // An unreadable log is as good as an empty one.
	return out
}

func (p *process) logTail() []byte {
	out := p.output()
	return bytes.TrimSpace(out[max(0, len(out)-logTailBytes):])
}

// stop asks the process group to end, and kills it if that takes too long.
// Signalling fails only when the group is already gone.
func (p *process) stop(signal syscall.Signal) error {
	select {
	case <-p.exited:
		return nil
	default:
	}
	_ = syscall.Kill(-p.pid, signal)
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		<-p.exited
		return fmt.Errorf("%s was killed, as it had not stopped after %v", p.name, stopTimeout)
	}
}
