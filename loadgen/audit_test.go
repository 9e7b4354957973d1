package loadgen_test

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/loadgen"
)

// runThroughRestart restarts the broker while it owes confirmed messages, since
// none of its deliveries have got through. After that they pass if passing is set.
func runThroughRestart(t *testing.T, passing bool) (loadgen.Result, error) {
	t.Helper()
	cfg := leveret.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	start := func(delivering bool, confirmed func()) (*leveret.Broker, string) {
		b, err := leveret.Start(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = b.Close() })
		return b, startProxy(t, fmt.Sprint(b.Addr()), func() tamperer {
			return func(c command) []byte {
				if c.id == codec.IDBasicAck {
					confirmed()
				} else if c.id == codec.IDBasicDeliver && !delivering {
					return nil
				}
				return c.frames
			}
		})
	}
	// With one message in flight, the second confirm shows that the first was heard.
	w, confirms := brief(t, "durable", 1000), make(chan bool, 1000)
	w.Publishers, w.Confirms = 1, 1
	first, addr := start(false, func() { confirms <- true })
	var stopper sync.WaitGroup
	stopper.Go(func() {
		<-confirms
		<-confirms
		_ = first.Close()
	})
	stall := time.Minute
	if !passing {
		stall = 2 * time.Second
	}
	return loadgen.Run(t.Context(), "amqp://"+addr, w, loadgen.Options{StallTimeout: stall, EndAtRestart: true, Restarted: func(error) (string, error) {
		stopper.Wait()
		_, addr := start(passing, func() {})
		return addr, nil
	}})
}

func TestRunCollectsConfirmedMessagesAfterARestart(t *testing.T) {
	t.Parallel()
	if r, err := runThroughRestart(t, true); err != nil || r.Recovered == 0 {
		t.Fatalf("%d messages recovered, error %v", r.Recovered, err)
	}
}

func TestConfirmedMessageThatARestartLosesIsAFault(t *testing.T) {
	t.Parallel()
	_, err := runThroughRestart(t, false)
	if fault, ok := errors.AsType[*loadgen.Fault](err); !ok || fault.Kind != loadgen.Lost || fault.Sequence != 0 {
		t.Fatalf("got %v, want message 0 lost", err)
	}
}
