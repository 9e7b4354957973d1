package loadgen_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/loadgen"
)

// A restarter stops a broker each time that it has sent so many commands of one
// kind, and starts another on its data.
type restarter struct {
	t       *testing.T
	dir     string
	id      codec.MethodID
	after   int
	left    int // restarts
	stopper sync.WaitGroup
}

// start returns the address of the next broker. Only its goodbye gets through from
// one that is stopping.
func (r *restarter) start(error) (string, error) {
	r.stopper.Wait()
	b, err := leveret.Start(r.t.Context(), leveret.Config{DataDir: r.dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return "", err
	}
	r.t.Cleanup(func() { _ = b.Close() })
	if r.left--; r.left < 0 {
		return fmt.Sprint(b.Addr()), nil
	}
	var mu sync.Mutex
	seen := 0
	r.stopper.Add(1)
	return startProxy(r.t, fmt.Sprint(b.Addr()), func() tamperer {
		return func(c command) []byte {
			mu.Lock()
			defer mu.Unlock()
			if seen == r.after && c.id != codec.IDConnectionClose {
				return nil
			} else if c.id != r.id {
				return c.frames
			}
			if seen++; seen == r.after {
				go func() {
					defer r.stopper.Done()
					_ = b.Close()
				}()
			}
			return c.frames
		}
	}), nil
}

func TestARunGoesOnThroughSeveralRestarts(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		preset string
		on     codec.MethodID
	}{{"restarts", codec.IDBasicAck}, {"backlog", codec.IDBasicDeliver}, {"requeue", codec.IDBasicAck}} {
		t.Run(test.preset, func(t *testing.T) {
			t.Parallel()
			w := brief(t, test.preset, 100)
			w.Persistent, w.Confirms = true, 1
			r := &restarter{t: t, dir: t.TempDir(), id: test.on, after: 10, left: 2}
			addr, err := r.start(nil)
			if err != nil {
				t.Fatal(err)
			}
			result, err := loadgen.Run(t.Context(), "amqp://"+addr, w, loadgen.Options{StallTimeout: time.Minute, Restarted: r.start})
			// Each restart writes off at most one unconfirmed message of each publisher.
			if err != nil || result.Events.Restarts != 2 || result.Published != 100 || result.Verified < uint64(100-2*w.Publishers) || result.Verified > 100 {
				t.Errorf("%d deliveries of %d messages, %+v, error %v", result.Verified, result.Published, result.Events, err)
			}
		})
	}
}

func TestARunGivesUpOnABrokerThatDoesNotComeBack(t *testing.T) {
	addr := startBroker(t)
	opts := loadgen.Options{Restarted: func(error) (string, error) { return addr, nil }}
	_, err := loadgen.Run(t.Context(), "amqp://"+addr+"/missing", brief(t, "restarts", 1), opts)
	wantError(t, err, "^after 10 restarts without a delivery: .*530")
}
