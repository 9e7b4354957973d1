package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/loadgen"
)

// memoryBound is four times the budget of smallLimits, which leaves room for
// the runtime, its garbage and SQLite.
const memoryBound = 128 * mib

// floodBytes is how much data a test pushes at a broker that must not keep it in memory.
func floodBytes() int {
	if raceEnabled {
		return 64 * mib
	}
	return volume(512*mib, 192*mib)
}

// watchMemory fails the test if the broker's heap is ever seen over memoryBound.
func (b *broker) watchMemory() { b.watchMemoryUpTo(memoryBound) }

// watchMemoryUpTo does nothing under the race detector, whose own memory would be counted.
func (b *broker) watchMemoryUpTo(bound int) {
	if raceEnabled {
		return
	}
	pid, peak := b.cmd.Process.Pid, make(chan int)
	go func() {
		highest := 0
		for tick := time.Tick(pollInterval); b.t.Context().Err() == nil; <-tick {
			use, err := loadgen.ProcessMemory(pid)
			if err != nil {
				break // the process has ended, or the platform does not tell
			}
			highest = max(highest, int(use.HeapBytes))
		}
		peak <- highest
	}()
	b.t.Cleanup(func() {
		highest := <-peak
		b.t.Logf("RssAnon peaked at %d MiB", highest/mib)
		if highest > bound {
			b.t.Errorf("want at most %d MiB", bound/mib)
		}
	})
}

func TestBacklogFarOverTheBudgetComesBackInOrder(t *testing.T) {
	t.Parallel()
	cases := []struct {
		size    int
		durable bool
	}{{kib, true}, {kib, false}, {200 * kib, true}, {2 * mib, true}}
	for _, tc := range cases {
		t.Run(fmt.Sprintf("%d KiB durable=%t", tc.size/kib, tc.durable), func(t *testing.T) {
			b := startBroker(t, smallLimits...)
			b.watchMemory()
			c, q, count := b.connect(), unique(), floodBytes()/tc.size
			_, err := c.QueueDeclare(q, tc.durable, false, false, false, nil)
			must(t, err)

			openRaw(t, b.uri).stream(to(q), tc.size).publish(count)
			equal(t, "message count", c.inspect(q).Messages, count)
			openRaw(t, b.uri).drain(q, tc.size).consume(count)
			c.holds(q)
		})
	}
}

func TestConsumerThatStopsReadingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const size, step = 4 * kib, 1024
	count := floodBytes() / size
	b := startBroker(t, smallLimits...)
	b.watchMemory()
	c := b.connect()
	stuck, flowing := c.bind(c.durableQueue(), "amq.fanout", ""), c.bind(c.durableQueue(), "amq.fanout", "")
	stalled := openRaw(t, b.uri)
	stalled.call(&codec.BasicConsume{Queue: []byte(stuck), NoAck: true})

	publisher := openRaw(t, b.uri).stream(&codec.BasicPublish{Exchange: []byte("amq.fanout")}, size)
	neighbour := openRaw(t, b.uri).drain(flowing, size)
	for range count / step {
		publisher.publish(step)
		neighbour.consume(step)
	}

	// A second consumer gets all that the stalled one was not sent, and that one the rest.
	relief := openRaw(t, b.uri)
	relief.call(&codec.BasicConsume{Queue: []byte(stuck), NoAck: true})
	seen, total := make([]bool, count), 0
	take := func(r *raw) {
		_, body := r.delivery()
		id := payloadID(body)
		if err := checkPayload(body, id, size); err != nil || seen[id] {
			t.Fatalf("message %d is repeated or damaged: %v", id, err)
		}
		seen[id] = true
		total++
	}
	for !seen[count-1] {
		take(relief)
	}
	for total < count {
		take(stalled)
	}
}

// flood writes the frames again and again, and reads nothing. It returns after
// that many times, or once the broker has stopped taking them.
func (r *raw) flood(frames []byte, times int) {
	r.t.Helper()
	const stall = time.Second
	perWrite := max(1, 64*kib/len(frames))
	batch := bytes.Repeat(frames, perWrite)
	for range times / perWrite {
		must(r.t, r.socket.SetWriteDeadline(time.Now().Add(stall)))
		_, err := r.socket.Write(batch)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		must(r.t, err)
	}
}

func TestClientThatNeverReadsRepliesCostsBoundedMemory(t *testing.T) {
	t.Parallel()
	const size = 32 * kib
	q := strings.Repeat("q", codec.MaxShortString)
	cases := []struct {
		name       string
		frames     []byte
		replyBytes int
	}{
		{"declares", on(1, &codec.QueueDeclare{Queue: []byte(q), Passive: true}), len(q)},
		{"gets", on(1, &codec.BasicGet{Queue: []byte(q)}, &codec.BasicNack{Multiple: true, Requeue: true}), size},
		{"returns", append(on(1, &codec.BasicPublish{Mandatory: true}),
			codec.AppendBody(contentHeader(1, size), 1, payload(1, size), size)...), size},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			// On one loop, an answer to the bystander shows that the flood has had its turn.
			b := startBroker(t, append([]string{"--loops", "1"}, smallLimits...)...)
			b.watchMemory()
			bystander, r := b.connect(), openRaw(t, b.uri)
			r.call(&codec.QueueDeclare{Queue: []byte(q)})
			bystander.publish("", q, string(payload(1, size)))

			r.flood(tc.frames, floodBytes()/tc.replyBytes)
			bodies := numbers(500)
			bystander.holds(bystander.queueWith(bodies...), bodies...)
		})
	}
}
