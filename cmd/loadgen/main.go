// Loadgen drives AMQP 0-9-1 brokers with workloads, and reports their throughput
// and latency. It fails if a message is lost, duplicated or reordered.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/plain"
	"github.com/leveretmq/leveret/internal/version"
	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/report"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

// tidyGrace is how long tidying up may go on after a second signal.
const tidyGrace = 2 * time.Second

type commands struct {
	Version kong.VersionFlag `help:"Print the version."`

	Run      runCommand      `cmd:"" default:"withargs" help:"Run one workload against one broker. This is the default command."`
	Search   searchCommand   `cmd:"" help:"Find the highest rate that holds a p99."`
	Campaign campaignCommand `cmd:"" help:"Run many workloads on several brokers in turn."`
	Report   reportCommand   `cmd:"" help:"Merge results, and write them as tables or charts."`
	Compare  compareCommand  `cmd:"" help:"Set two results side by side, and fail on a regression."`
	Relay    relayCommand    `cmd:"" help:"Serve the wire-limit relay, which only copies bytes."`
}

// streams are where a command writes.
type streams struct{ stdout, stderr io.Writer }

// A mistake is an error in what the user gave, found before anything ran.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	received := make(chan os.Signal, 2)
	signal.Notify(received, signals...)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-received
		cancel()
		<-received
		time.Sleep(tidyGrace)
		fmt.Fprintln(os.Stderr, "loadgen: interrupted before it had tidied up")
		os.Exit(exitFailed)
	}()
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// newParser returns a parser that, for --help and --version, prints to stdout and exits.
func newParser(grammar any, stdout io.Writer) *kong.Kong {
	var names []string
	for _, w := range loadgen.Presets() {
		names = append(names, w.Name)
	}
	return kong.Must(grammar, kong.Name("loadgen"), kong.Writers(stdout, io.Discard),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Description("Drive AMQP 0-9-1 brokers, measure them, and check every message."),
		kong.Vars{
			"version": "loadgen " + version.String(), "presets": strings.Join(names, ", "), "stall": loadgen.DefaultStallTimeout.String(),
			"steps": strconv.Itoa(loadgen.DefaultSearchSteps), "search_time": loadgen.DefaultSearchTime.String(),
			"tolerance": fmt.Sprint(100 * report.DefaultTolerance),
		})
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 && os.Getenv("LOADGEN_URL") == "" {
		args = []string{"--help"}
	}
	parsed, err := newParser(&commands{}, stdout).Parse(args)
	if err != nil {
		err = mistake{err}
	} else {
		parsed.BindTo(ctx, (*context.Context)(nil))
		err = parsed.Run(streams{stdout, stderr})
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "loadgen:", userInfo.ReplaceAllString(plain.Error(err), "://***@"))
	if _, ok := errors.AsType[mistake](err); ok {
		return exitUsage
	}
	return exitFailed
}

// userInfo finds credentials in a URL that was given in the wrong place, and is
// therefore quoted by an error. Those may have spaces, unlike a proper URL's.
var userInfo = regexp.MustCompile(`://.*@`)
