package benchmarks

import (
	"log/slog"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/loadgen"
)

// pathPresets are the workloads that are run through an embedded broker.
var pathPresets = []string{"small", "kib", "acked", "topic", "durable"}

func workloadOf(tb testing.TB, preset string) loadgen.Workload {
	tb.Helper()
	workload, err := loadgen.Preset(preset)
	if err != nil {
		tb.Fatal(err)
	}
	return workload
}

// embeddedURL starts a broker, and returns its address.
func embeddedURL(tb testing.TB) string {
	tb.Helper()
	broker, err := leveret.Start(tb.Context(), leveret.Config{
		DataDir: tb.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := broker.Close(); err != nil {
			tb.Error(err)
		}
	})
	return "amqp://guest:guest@" + broker.Addr().String()
}

// embeddedLoad starts a broker, and returns a function that sends so many of a
// workload's messages through it.
func embeddedLoad(tb testing.TB, workload loadgen.Workload) func(messages int) loadgen.Result {
	tb.Helper()
	url := embeddedURL(tb)
	return func(messages int) loadgen.Result {
		workload.Messages = messages
		result, err := loadgen.Run(tb.Context(), url, workload, loadgen.Options{})
		if err != nil {
			tb.Fatal(err)
		}
		return result
	}
}

// BenchmarkWholePath sends messages from publishers to consumers over loopback.
// An op is a whole run, with its connecting and declaring; msgs/s leaves those out.
func BenchmarkWholePath(b *testing.B) {
	const messages = 300_000
	for _, preset := range pathPresets {
		b.Run(preset, func(b *testing.B) {
			b.ReportAllocs()
			run := embeddedLoad(b, workloadOf(b, preset))
			var seconds float64
			for b.Loop() {
				seconds += run(messages).Elapsed.Seconds()
			}
			b.ReportMetric(float64(b.N)*messages/seconds, "msgs/s")
		})
	}
}
