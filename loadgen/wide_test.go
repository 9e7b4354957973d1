package loadgen_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/loadgen"
)

// counting is a proxy that counts the broker's commands of one kind.
func counting(t *testing.T, id codec.MethodID, n *atomic.Uint64) string {
	t.Helper()
	return "amqp://" + startProxy(t, startBroker(t), func() tamperer {
		return func(c command) []byte {
			if c.id == id {
				n.Add(1)
			}
			return c.frames
		}
	})
}

func TestWorkloadsAskOfTheBrokerWhatTheySay(t *testing.T) {
	const messages = 20
	for _, test := range []struct {
		preset string
		answer codec.MethodID
		want   uint64
	}{
		{"requeue", codec.IDBasicDeliver, 4 * messages},
		{"get", codec.IDBasicGetOk, messages},
		{"queue-churn", codec.IDQueueBindOk, messages},
		// Each of 8 cyclers declares its queue first, and the run declares and deletes.
		{"connection-churn", codec.IDConnectionOpenOk, messages + 8 + 2},
	} {
		var got atomic.Uint64
		mustRun(t, counting(t, test.answer, &got), brief(t, test.preset, messages))
		if got.Load() != test.want {
			t.Errorf("%s: %d of %v, want %d", test.preset, got.Load(), test.answer, test.want)
		}
	}
}

func TestChurnBesideTheLoadIsCounted(t *testing.T) {
	w := brief(t, "churn", 200)
	w.Routing, w.Bindings, w.Keys, w.BindingChurn, w.Rate = loadgen.Topic, 8, 8, 1000, 4000
	var binds atomic.Uint64
	r := mustRun(t, counting(t, codec.IDQueueBindOk, &binds), w)
	e := r.Events
	if e.BindingChanges == 0 || binds.Load() != 8+(e.BindingChanges+1)/2 || e.ConsumerVisits == 0 || e.ConnectionCycles == 0 || r.Verified != 200 {
		t.Errorf("%d binds, %d deliveries, %+v", binds.Load(), r.Verified, e)
	}
}

func TestConsumersStartOnlyOnceTheBacklogIsConfirmed(t *testing.T) {
	// The ahead window has room for 16 of these.
	w := brief(t, "backlog", 20)
	w.Size, w.Publishers, w.Confirms, w.Messages = 1<<20, 1, 1, 22
	var confirms atomic.Uint64
	proxy := startProxy(t, startBroker(t), func() tamperer {
		return func(c command) []byte {
			if c.id == codec.IDBasicAck {
				confirms.Add(1)
			} else if c.id == codec.IDBasicDeliver && confirms.Load() < 20 {
				t.Errorf("a delivery after %d confirms", confirms.Load())
			}
			return c.frames
		}
	})
	if r := mustRun(t, "amqp://"+proxy, w); r.Verified != 22 || r.Backlog.FillPerSecond == 0 || r.Backlog.DrainPerSecond == 0 {
		t.Errorf("%d deliveries, %+v", r.Verified, r.Backlog)
	}
}

func TestMisbehaviourFailsWorkloadsWithChecksOfTheirOwn(t *testing.T) {
	repeat := func(frames []byte) []byte { return slices.Concat(frames, frames) }
	damage := func(frames []byte) []byte {
		frames[len(frames)-2]++
		return frames
	}
	replay := func() tamperer {
		var first []byte
		return func(c command) []byte {
			if c.id != codec.IDBasicGetOk {
				return c.frames
			} else if first == nil {
				first = slices.Clone(c.frames)
			}
			return first
		}
	}
	empty := func([]byte) []byte { return new(codec.BasicGetEmpty).Append(nil, 1) }
	for _, test := range []struct {
		preset   string
		tamperer func() tamperer
		want     string
	}{
		{"requeue", onNth(codec.IDBasicDeliver, 0, repeat), "message 0 .* duplicated: .* not marked as redelivered"},
		{"requeue", swapping(0), "message 0 .* reordered: it first came after message 1"},
		{"get", onNth(codec.IDBasicGetOk, 2, repeat), "message 2 .* duplicated"},
		{"connection-churn", onNth(codec.IDBasicGetOk, 0, damage), "message 0 .*-cycle-0 was damaged"},
		{"queue-churn", replay, "message 1 .* reordered: message 0 from publisher 0 came in its place"},
		{"queue-churn", onNth(codec.IDBasicGetOk, 2, empty), "message 2 .* lost"},
	} {
		t.Run(test.preset, func(t *testing.T) {
			t.Parallel()
			w := brief(t, test.preset, 5)
			w.Publishers, w.Consumers = 1, 1
			wantFailure(t, w, test.tamperer, strings.HasSuffix(test.want, "lost"), test.want)
		})
	}
}
