package loadgen_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/loadgen"
)

// startBroker returns the address of an embedded broker.
func startBroker(t *testing.T) string {
	t.Helper()
	return fmt.Sprint(start(t, leveret.TLSConfig{}).Addr())
}

func start(t *testing.T, tls leveret.TLSConfig) *leveret.Broker {
	t.Helper()
	b, err := leveret.Start(t.Context(), leveret.Config{Temporary: true, TLS: tls, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// brief is a preset cut down to so many messages.
func brief(t *testing.T, name string, messages int) loadgen.Workload {
	t.Helper()
	w, err := loadgen.Preset(name)
	if err != nil {
		t.Fatal(err)
	}
	w.Messages, w.Backlog = messages, min(w.Backlog, messages)
	w.Bindings, w.Keys, w.Publishers = min(w.Bindings, 400), min(w.Keys, 2000), min(w.Publishers, 100)
	return w
}

// inBoth runs a test with the URL of a new broker, in each protocol.
func inBoth(t *testing.T, test func(t *testing.T, url string)) {
	for _, scheme := range []string{"amqp", "leveret"} {
		t.Run(scheme, func(t *testing.T) { test(t, scheme+"://"+startBroker(t)) })
	}
}

func mustRun(t *testing.T, url string, w loadgen.Workload) loadgen.Result {
	t.Helper()
	r, err := loadgen.Run(t.Context(), url, w, loadgen.Options{StallTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestEveryPresetAccountsForItsMessages(t *testing.T) { inBoth(t, testEveryPreset) }

func testEveryPreset(t *testing.T, url string) {
	native := strings.HasPrefix(url, "leveret")
	for _, preset := range loadgen.Presets() {
		if preset.TLS {
			continue // It has a test of its own.
		}
		t.Run(preset.Name, func(t *testing.T) {
			w := brief(t, preset.Name, min(2000, 32<<20/preset.Size))
			switch w.Name {
			case "connections-1000", "connection-churn", "queue-churn", "confirm-each":
				w.Messages = 100
			case "fanout-1mib":
				w.Messages, w.Queues = 2, 20
			}
			if native && slices.Contains([]string{"tx", "global-prefetch", "get", "connection-churn", "queue-churn"}, w.Name) {
				_, err := loadgen.Run(t.Context(), url, w, loadgen.Options{})
				wantError(t, err, "^"+w.Name+" needs an amqp:// URL")
				return
			}
			want := uint64(w.Messages - w.MaxLength)
			switch w.Routing {
			case loadgen.Fanout:
				want *= uint64(w.Queues)
			case loadgen.CC:
				want *= 3
			}
			r := mustRun(t, url, w)
			if r.Published != uint64(w.Messages) || r.Verified != want || r.Received != want || r.Latency.Max == 0 || r.Native != native {
				t.Errorf("want %d deliveries, got %+v", want, r)
			}
		})
	}
}

func TestConsumersShareAQueue(t *testing.T) { inBoth(t, testConsumersShareAQueue) }

func testConsumersShareAQueue(t *testing.T, url string) {
	for _, ack := range []loadgen.AckMode{loadgen.AckAuto, loadgen.AckSingle, loadgen.AckMultiple} {
		w := brief(t, "acked", 3000)
		w.Consumers, w.Prefetch, w.Ack = 3, 7, ack
		if r := mustRun(t, url, w); r.Verified != 3000 {
			t.Errorf("%s: %d deliveries", ack, r.Verified)
		}
	}
}

func TestATimedRunDrainsAfterItsWindow(t *testing.T) {
	w := brief(t, "small", 0)
	w.Warmup, w.Duration = 20*time.Millisecond, 50*time.Millisecond
	if r := mustRun(t, "amqp://"+startBroker(t), w); r.Published == 0 || r.Verified != r.Published || r.Received > r.Verified {
		t.Errorf("got %+v", r)
	}
}

func TestMisbehaviourFailsTheRun(t *testing.T) {
	const deliver, confirm = codec.IDBasicDeliver, codec.IDBasicAck
	drop := func([]byte) []byte { return nil }
	repeat := func(frames []byte) []byte { return slices.Concat(frames, frames) }
	damage := func(frames []byte) []byte {
		frames[len(frames)-2]++
		return frames
	}
	replace := func(channel uint16, m codec.Method) func([]byte) []byte {
		return func([]byte) []byte { return m.Append(nil, channel) }
	}
	const prefix = `^message %d from publisher 0 to queue loadgen-\w+-0 was `
	tests := []struct {
		name     string
		tamperer func() tamperer
		stalls   bool
		want     string
	}{
		{"dropped", onNth(deliver, 2, drop), true, fmt.Sprintf(prefix, 2) + "lost"},
		{"last dropped", onNth(deliver, 4, drop), true, fmt.Sprintf(prefix, 4) + "lost"},
		{"duplicated", onNth(deliver, 2, repeat), false, fmt.Sprintf(prefix, 2) + "duplicated"},
		{"last duplicated", onNth(deliver, 4, repeat), false, fmt.Sprintf(prefix, 4) + "duplicated"},
		{"swapped", swapping(2), false, fmt.Sprintf(prefix, 2) + "reordered"},
		{"damaged", onNth(deliver, 2, damage), false, fmt.Sprintf(prefix, 2) + "damaged"},
		{"nacked", onNth(confirm, 2, replace(1, &codec.BasicNack{DeliveryTag: 3})), false, fmt.Sprintf(prefix, 2) + "nacked"},
		{"unconfirmed", onNth(confirm, 2, drop), true, fmt.Sprintf(prefix, 2) + "never confirmed"},
		{
			"blocked", onNth(confirm, 2, replace(0, &codec.ConnectionBlocked{Reason: []byte("low on disk")})),
			true, "blocked publisher 0: low on disk$",
		},
		{
			"closed", onNth(deliver, 2, replace(0, &codec.ConnectionClose{ReplyCode: 320, ReplyText: []byte("bye")})),
			false, "^consumer connection 0: the broker closed the connection: 320 bye$",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := brief(t, "small", 5)
			w.Confirms = 1
			wantFailure(t, w, test.tamperer, test.stalls, test.want)
		})
	}
}

// wantFailure runs w through a proxy that tampers. If it takes a stall to show the
// fault, the timeout starts short, and grows in case the machine stalled first.
func wantFailure(t *testing.T, w loadgen.Workload, tamperer func() tamperer, stalls bool, pattern string) {
	t.Helper()
	timeouts := []time.Duration{time.Minute}
	if stalls {
		timeouts = []time.Duration{300 * time.Millisecond, 3 * time.Second, 30 * time.Second}
	}
	var err error
	for _, timeout := range timeouts {
		_, err = loadgen.Run(t.Context(), "amqp://"+startProxy(t, startBroker(t), tamperer), w, loadgen.Options{StallTimeout: timeout})
		if err == nil || regexp.MustCompile(pattern).MatchString(err.Error()) {
			break
		}
	}
	wantError(t, err, pattern)
}

func wantError(t *testing.T, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got %v, want an error like %s", err, pattern)
	}
}

// spyOnQueue is a proxy that learns the name of a run's one queue, and calls do
// with it before the run gets the reply with that id.
func spyOnQueue(t *testing.T, broker string, id codec.MethodID, do func(queue string)) string {
	t.Helper()
	var queue atomic.Pointer[string]
	return startProxy(t, broker, func() tamperer {
		return func(c command) []byte {
			switch c.id {
			case codec.IDQueueDeclareOk:
				queue.Store(new(string(regexp.MustCompile(`loadgen-\w+-0`).Find(c.frames))))
			case id:
				do(*queue.Load())
			}
			return c.frames
		}
	})
}

func openChannel(t *testing.T, addr string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial("amqp://" + addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return ch
}

func TestAReturnFailsTheRun(t *testing.T) {
	addr := startBroker(t)
	ch := openChannel(t, addr)
	proxy := spyOnQueue(t, addr, codec.IDBasicConsumeOk, func(queue string) {
		if err := ch.QueueUnbind(queue, "", strings.TrimSuffix(queue, "-0"), nil); err != nil {
			t.Error(err)
		}
	})
	w := brief(t, "fanout", 5)
	w.Queues = 1
	_, err := loadgen.Run(t.Context(), "amqp://"+proxy, w, loadgen.Options{StallTimeout: time.Minute})
	wantError(t, err, `^message 0 from publisher 0 to queue \S+ was returned: 312 NO_ROUTE`)
}

func TestACancelledRunDeletesItsQueues(t *testing.T) {
	addr := startBroker(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	queues := make(chan string, 1)
	var once sync.Once
	proxy := spyOnQueue(t, addr, codec.IDBasicDeliver, func(queue string) {
		once.Do(func() { queues <- queue })
		cancel()
	})
	w := brief(t, "latency", 0)
	w.Duration = time.Hour
	if _, err := loadgen.Run(ctx, "amqp://"+proxy, w, loadgen.Options{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}
	_, err := openChannel(t, addr).QueueDeclarePassive(<-queues, true, false, false, false, nil)
	wantError(t, err, "NOT_FOUND")
}

func TestARefusedLoginGivesTheReasonAndNotThePassword(t *testing.T) {
	_, err := loadgen.Run(t.Context(), "amqp://guest:secret@"+startBroker(t), brief(t, "small", 1), loadgen.Options{})
	wantError(t, err, "403 ACCESS_REFUSED")
	if strings.Contains(fmt.Sprint(err), "secret") {
		t.Errorf("the password is in %q", err)
	}
}
