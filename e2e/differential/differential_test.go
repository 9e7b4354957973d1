package differential

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

const (
	defaultSeeds = "1-24"
	// slowPause is the wait between two counts of the queues when the reference
	// plays a script for the second time.
	slowPause = 15 * time.Millisecond
)

func TestRandomScriptsGiveTheSameResultsAsOnRabbitMQ(t *testing.T) {
	reference := os.Getenv("E2E_AMQP_URL")
	if reference == "" {
		t.Skip("needs a RabbitMQ at E2E_AMQP_URL")
	}
	subject := os.Getenv("E2E_DIFF_SUBJECT_URL")
	if subject == "" {
		subject = startLeveret(t, reference)
	}
	first, last := seeds(t)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			compare(t, seed, reference, subject)
		})
	}
}

// compare plays a seed on both brokers. AMQP has no way to ask whether dead
// letters are still on their way, so a busy reference can look settled too soon.
// It therefore gets a second, slow play before a difference counts. The subject
// plays only once.
func compare(t *testing.T, seed uint64, reference, subject string) {
	want := play(t, seed, reference, 0, nil)
	got := play(t, seed, subject, 0, want)
	if firstDifference(want, got) < 0 {
		return
	}
	want = play(t, seed, reference, slowPause, nil)
	at := firstDifference(want, got)
	if at < 0 {
		t.Log("the reference had not settled in its first play")
		return
	}
	var steps strings.Builder
	for i, r := range want[:at] {
		fmt.Fprintf(&steps, "%4d %s\n       %s\n", i, r.step, r.outcome)
	}
	t.Fatalf("the brokers differ; repeat with E2E_DIFF_SEEDS=%d\n%s%4d %s\nreference: %s\n  subject: %s",
		seed, &steps, at, want[at].step, want[at].outcome, got[at].outcome)
}

// firstDifference returns the index of a step, or -1.
func firstDifference(want, got []record) int {
	for i := range want {
		if want[i] != got[i] {
			return i
		}
	}
	return -1
}

func seeds(t *testing.T) (first, last uint64) {
	from, to, _ := strings.Cut(cmp.Or(os.Getenv("E2E_DIFF_SEEDS"), defaultSeeds), "-")
	first, errFirst := strconv.ParseUint(from, 10, 32)
	last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 32)
	if errFirst != nil || errLast != nil || last < first {
		t.Fatal("E2E_DIFF_SEEDS must be a number, or a range such as 100-500")
	}
	return first, last
}

// startLeveret returns the URL of a new broker. It has the reference's virtual
// host, because error texts name it.
func startLeveret(t *testing.T, reference string) string {
	uri, err := amqp.ParseURI(reference)
	must(t, err)
	b, err := leveret.Start(t.Context(), leveret.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", Loops: 2, VHosts: []string{uri.Vhost},
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return "amqp://guest:guest@" + b.Addr().String() + "/" + url.PathEscape(uri.Vhost)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
