package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/leveretmq/leveret/loadgen"
)

func TestFlagsOverrideOnlyWhatTheyName(t *testing.T) {
	args := "durable --url=amqp://broker --size=4KiB --no-persistent --confirms=0 --ack=multiple --duration=2s"
	var c commands
	if _, err := newParser(&c, io.Discard).Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	got, err := c.Run.Flags.workload()
	if err != nil {
		t.Fatal(err)
	}
	want, _ := loadgen.Preset("durable")
	want.Size, want.Persistent, want.Confirms, want.Ack, want.Duration = 4096, false, 0, loadgen.AckMultiple, 2*time.Second
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestMistakesGiveOneLineThatNamesThem(t *testing.T) {
	for args, want := range map[string]string{
		"tiny":                        `no workload "tiny"`,
		"--sise=1":                    "--sise",
		"--size=big":                  "--size",
		"--size=15":                   "size must be from 16",
		"--queues=0":                  "queues must be from 1",
		"--ack=never":                 `not "never"`,
		"--keys=5":                    "--keys needs",
		"--delay-by=ttl":              "--delay-by needs",
		"--delay=5ms":                 "delay-by must be one of",
		"--ca=main.go":                "no PEM certificate",
		"tx --confirms=5":             "choose one of confirms",
		"ttl --max-length=5":          "choose one of priorities",
		"cc --queues=4":               "multiple of 3",
		"dead-letter --consumers=2":   "one consumer",
		"dead-letter --ack=auto":      "single or multiple acks",
		"--delivery-limit=1":          "needs reject and quorum",
		"--single-active":             "several consumers",
		"--prefetch=5":                "--prefetch needs",
		"--requeues=17":               "requeues must be from 0 to 16",
		"--requeues=1":                "requeues need acks",
		"requeue --get":               "choose one of get",
		"--consume-time=1ms":          "needs single acks",
		"ack-shuffled --prefetch=1":   "other than 1",
		"--backlog=5":                 "needs confirms",
		"backlog --duration=1s":       "sets the length",
		"backlog --messages=5":        "at least the backlog",
		"--binding-churn=5":           "needs topic routing",
		"--cycle=channel":             "cycle must be one of",
		"queue-churn --rate=5":        "a cycle goes only with",
		"--messages=0":                "--messages",
		"--messages=5 --duration=1s":  "--duration and --messages",
		"amqp://user:secret@broker":   "no workload",
		"kib amqp://user:secret@host": "unexpected argument",
	} {
		var stdout, stderr strings.Builder
		code := run(t.Context(), strings.Fields("--url=none "+args), &stdout, &stderr)
		got := stderr.String()
		if code != exitUsage || stdout.Len() > 0 || strings.Count(got, "\n") != 1 ||
			!strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: exit code %d with %q, want %q", args, code, got, want)
		}
	}
}

func TestAWorkloadThatItsURLCannotCarryIsAMistake(t *testing.T) {
	t.Parallel()
	addr := startBroker(t)
	for args, want := range map[string]string{
		"tx --url=leveret://":  "no transactions",
		"acked --url=relay://": "no acks",
		"tls --url=amqp://":    "TLS needs",
	} {
		if code, _, got := invoke(t, strings.Fields(args+addr)...); code != exitUsage || !strings.Contains(got, want) {
			t.Errorf("%s: exit code %d with %q, want %q", args, code, got, want)
		}
	}
}
