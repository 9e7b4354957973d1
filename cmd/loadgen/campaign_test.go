package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/loadgen/report"
)

// TestMain lets this binary be the programs that the tests and their campaigns start.
func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	switch args := os.Args[1:]; {
	case slices.Index(args, "serve") == 0:
		if err := serve(args); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case slices.Index(args, "relay") == 0 || slices.Index(args, "campaign") == 0:
		main()
	default:
		m.Run()
	}
}

// serve is a real broker behind those flags of leveret serve that a campaign gives.
// With --forget it starts empty each time, with --pid-file it says who it is, and
// with --stubborn it ignores SIGTERM.
func serve(args []string) error {
	flag := func(name string) string {
		if i := slices.Index(args, name); i >= 0 {
			return args[i+1]
		}
		return ""
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if slices.Contains(args, "--stubborn") {
		signal.Ignore(syscall.SIGTERM)
	}
	var err error
	if slices.Contains(args, "--forget") {
		err = os.RemoveAll(flag("--data-dir"))
	} else if path := flag("--pid-file"); path != "" {
		err = os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o600)
	}
	b, startErr := leveret.Start(ctx, leveret.Config{
		DataDir: flag("--data-dir"), Listen: flag("--listen"), Logger: slog.New(slog.NewJSONHandler(os.Stderr, nil)),
		TLS: leveret.TLSConfig{Listen: flag("--tls-listen"), CertFile: flag("--tls-cert"), KeyFile: flag("--tls-key")},
	})
	if err = errors.Join(err, startErr); err != nil {
		return err
	}
	<-ctx.Done()
	return b.Close()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A bench is a folder for a campaign's file and results, and one for its brokers.
type bench struct {
	t         *testing.T
	dir, data string
}

func newBench(t *testing.T, text string) bench {
	b := bench{t, t.TempDir(), t.TempDir()}
	must(t, os.WriteFile(b.path("c.toml"), []byte(strings.ReplaceAll(text, "$DIR", b.dir)), 0o600))
	t.Cleanup(func() {
		if left, err := os.ReadDir(b.data); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
	return b
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b bench) args(more ...string) []string {
	return append([]string{"campaign", b.path("c.toml"), "--leveret", os.Args[0], "--dir", b.data, "--allow-tmpfs", "--no-pin", "-o", b.path("r.json")}, more...)
}

func (b bench) results() *report.Results {
	results, err := report.Load(b.path("r.json"))
	must(b.t, err)
	return results
}

func invoke(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	return run(t.Context(), args, &out, &errs), out.String(), errs.String()
}

func startBroker(t *testing.T) string {
	b, err := leveret.Start(t.Context(), leveret.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b.Addr().String()
}

const oneLeveret = "repeats = 1\nbroker = [{ name = 'a', start = 'leveret' }]\n"

func TestBrokersTakeTurns(t *testing.T) {
	t.Parallel()
	b := newBench(t, `
set = { messages = 50 }
broker = [{ name = "a", start = "leveret" }, { name = "n", start = "leveret", native = true }, { name = "wire", start = "relay" }]
[[group]]
name = "twice"
repeats = 2
workload = [{ preset = "tls" }]
[[group]]
name = "once"
brokers = ["wire", "a"]
repeats = 1
workload = [{ preset = "small", sweep = { size = [16, "1KiB"] }, target = { rate = 1e6 } }]`)
	code, stdout, stderr := invoke(t, b.args("-o", b.path("r.html"))...)
	var order []string
	for _, line := range regexp.MustCompile(`(?m)^\d/8 (\S+) +(\S+)`).FindAllStringSubmatch(stderr, -1) {
		order = append(order, line[1]+" "+line[2])
	}
	want := "twice/tls a, twice/tls n, twice/tls a, twice/tls n, " +
		"once/small/size=16 wire, once/small/size=16 a, once/small/size=1KiB wire, once/small/size=1KiB a"
	if code != 0 || strings.Join(order, ", ") != want {
		t.Fatalf("exit code %d:\n%s", code, stderr)
	}
	for _, want := range []string{"tls is not run on wire", "200 were published, and 200 deliveries verified", "target MISSED"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %q in:\n%s", want, stdout)
		}
	}
	groups := b.results().Groups
	if !groups[0].Cases[0].Entries[1].Runs[1].Result.Native || groups[1].Cases[1].Entries[1].Runs[0].Result.Workload.Size != 1024 {
		t.Error("a run is not the one that the file asks for")
	}
	if page, _ := os.ReadFile(b.path("r.html")); !strings.Contains(string(page), "Throughput by size") {
		t.Error("the page has no chart of the sweep")
	}
	if code, again, _ := invoke(t, "report", b.path("r.json")); code != 0 || again != stdout {
		t.Errorf("the saved results read as:\n%s", again)
	}
	if code, stdout, _ := invoke(t, "compare", b.path("r.json"), b.path("r.json")); code != 0 {
		t.Errorf("results regress from themselves:\n%s", stdout)
	}
}

func TestAFailedRunIsRecordedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	b := newBench(t, `
repeats = 1
broker = [{ name = "locked", url = "amqp://guest:hunter2@`+startBroker(t)+`" }, { name = "a", start = "leveret" }]
group = [{ name = "g", workload = [{ preset = "small", set = { messages = 10 } }] }]`)
	code, stdout, stderr := invoke(t, b.args("--format=html")...)
	saved, _ := os.ReadFile(b.path("r.json"))
	if code != exitFailed || !strings.Contains(stdout, "small failed on locked") || strings.Contains(stdout+stderr+string(saved), "hunter2") {
		t.Errorf("exit code %d:\n%s%s", code, stdout, stderr)
	}
	if got := b.results().Groups[0].Cases[0].Entries[1].Runs[0].Result.Verified; got != 10 {
		t.Errorf("the next broker verified %d", got)
	}
	if code, stdout, _ := invoke(t, "compare", b.path("r.json"), b.path("r.json")); code != exitFailed {
		t.Errorf("a failure passes a comparison:\n%s", stdout)
	}
}

func TestTwoBinariesAreSetAgainstEachOther(t *testing.T) {
	t.Parallel()
	b := newBench(t, oneLeveret+`group = [{ name = "g", workload = [{ preset = "small", set = { messages = 10 } }] }]`)
	other := b.path("other")
	must(t, os.Symlink(os.Args[0], other))
	if code, _, stderr := invoke(t, b.args("--against", other)...); code != 0 {
		t.Fatal(stderr)
	}
	if g := b.results().Groups[0]; g.Baseline != "a-against" || len(g.Cases[0].Entries[0].Runs) != 1 || len(g.Cases[0].Entries[1].Runs) != 1 {
		t.Errorf("got %+v", g)
	}
}

func TestAKilledBrokerMustKeepWhatItConfirmed(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]int{"": 0, "--forget": exitFailed} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			// The consumer takes one message after another, so the run cannot end early.
			b := newBench(t, `
repeats = 1
broker = [{ name = "a", start = "leveret", flags = "`+flags+`" }]
[[group]]
name = "g"
[[group.workload]]
preset = "slow-consumers"
set = { messages = 200, consumers = 1, prefetch = 1, consume-time = "10ms" }
restart = { by = "kill", after = "1s" }`)
			code, stdout, stderr := invoke(t, b.args()...)
			if code != want || strings.Contains(stdout, "restarts 1") != (want == 0) || strings.Contains(stdout, "NOT accounted") == (want == 0) {
				t.Errorf("exit code %d:\n%s%s", code, stdout, stderr)
			}
		})
	}
}

func TestAnInterruptKeepsWhatWasFinished(t *testing.T) {
	t.Parallel()
	b := newBench(t, `
repeats = 1
broker = [{ name = "a", start = "leveret", flags = "--pid-file $DIR/pid --stubborn" }]
group = [{ name = "g", workload = [{ preset = "small", set = { messages = 10 } }, { preset = "latency", set = { duration = "1h" } }] }]`)
	cmd := exec.CommandContext(t.Context(), os.Args[0], slices.DeleteFunc(b.args(), func(arg string) bool { return arg == "--no-pin" })...)
	stderr, err := cmd.StderrPipe()
	must(t, errors.Join(err, cmd.Start()))
	var said string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if said += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), "1/2") {
			must(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailed || !strings.Contains(said, "interrupted") {
		t.Fatalf("%v:\n%s", err, said)
	}
	if strings.Contains(said, "had not stopped") {
		t.Errorf("it waited for the broker:\n%s", said)
	}
	if r := b.results(); !r.Unfinished || len(r.Groups[0].Cases) != 1 || r.Groups[0].Cases[0].Entries[0].Runs[0].Result.Verified != 10 {
		t.Errorf("got %+v", r.Groups[0].Cases)
	}
	text, _ := os.ReadFile(b.path("pid"))
	pid, err := strconv.Atoi(string(text))
	must(t, err)
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the broker is still there: %v", err)
	}
}

func TestASearchThatNothingHoldsShowsItsStepsAndFails(t *testing.T) {
	t.Parallel()
	args := "search latency -q --p99=1ns --max-rate=5000 --max-steps=2 --messages=10 --url=amqp://" + startBroker(t)
	code, stdout, stderr := invoke(t, strings.Fields(args)...)
	if code != exitFailed || strings.Count(stdout, "failed\n") != 2 || !strings.Contains(stderr, "no rate held") {
		t.Errorf("exit code %d:\n%s%s", code, stdout, stderr)
	}
}
