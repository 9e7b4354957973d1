package benchmarks

import (
	"log/slog"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/loadgen"
)

// pathPresets are the workloads that are run through an embedded broker.
var pathPresets = []string{"small", "kib", "acked", "topic", "durable"}

// embeddedLoad starts a broker, and returns a function that sends so many of a
// preset's messages through it.
func embeddedLoad(tb testing.TB, preset string) func(messages int) loadgen.Result {
	tb.Helper()
	workload, err := loadgen.Preset(preset)
	if err != nil {
		tb.Fatal(err)
	}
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
	return func(messages int) loadgen.Result {
		workload.Messages = messages
		result, err := loadgen.Run(tb.Context(), "amqp://guest:guest@"+broker.Addr().String(), workload, loadgen.Options{})
		if err != nil {
			tb.Fatal(err)
		}
		return result
	}
}

// BenchmarkWholePath times a message from publisher to consumer over loopback.
// Its allocations include the load generator's, and declaring the topology.
func BenchmarkWholePath(b *testing.B) {
	for _, preset := range pathPresets {
		b.Run(preset, func(b *testing.B) {
			b.ReportAllocs()
			run := embeddedLoad(b, preset)
			b.ResetTimer()
			result := run(b.N)
			b.StopTimer()
			b.ReportMetric(float64(result.Elapsed)/float64(b.N), "ns/op")
			b.ReportMetric(result.MessagesPerSecond, "msgs/s")
		})
	}
}
