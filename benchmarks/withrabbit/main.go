// Withrabbit runs a command beside a throwaway RabbitMQ that has the management
// and consistent-hash plugins, and exits with the command's code:
//
//	go run ./benchmarks/withrabbit --rabbitmq DIR -- go test ./e2e/...
//
// The command finds the broker in E2E_AMQP_URL and E2E_HTTP_URL.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/rig"
)

const (
	// stopGrace is how long an interrupted command has before it is killed.
	stopGrace = 10 * time.Second
	// signalExitBase is added to the number of a fatal signal, as shells do.
	signalExitBase = 128
)

type flags struct {
	RabbitMQ string   `name:"rabbitmq" required:"" placeholder:"DIR" help:"Where RabbitMQ is installed: the prefix of conda-forge's rabbitmq-server."`
	Command  []string `arg:"" help:"The command and its arguments, after --."`
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("withrabbit"), kong.Description("Run a command beside a throwaway RabbitMQ."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code, err := run(ctx, f)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "withrabbit:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func run(ctx context.Context, f flags) (code int, err error) {
	if _, err := exec.LookPath(f.Command[0]); err != nil {
		return 0, err
	}
	b, err := rig.StartRabbitMQ(ctx, f.RabbitMQ, rig.Options{Management: true, ConsistentHash: true})
	if err != nil {
		return 0, err
	}
	code, err = runCommand(ctx, f.Command, b)
	return code, errors.Join(err, b.Stop())
}

func runCommand(ctx context.Context, command []string, b *rig.Broker) (code int, err error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "E2E_AMQP_URL="+b.URL, "E2E_HTTP_URL="+b.HTTPURL)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace

	err = cmd.Run()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalExitBase + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
