//go:build !race

// The race detector makes sync.Pool drop what it is given.

package native_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	wire "github.com/leveretmq/leveret/codec/native"
)

// roundTrips publishes, receives and acks rounds of messages, and allocates little
// itself. In a round, the first half is acked after the second.
func (p *peer) roundTrips(rounds int) {
	const each = 1000
	var output, late []byte
	m := &wire.Message{Key: q, Body: make([]byte, 16)}
	for range rounds {
		for id := range uint32(each) {
			output = wire.AppendPublish(output, 1, id+1, m)
		}
		p.write(output)
		output, late = output[:0], late[:0]
		for got := 0; got < each; {
			frame, _ := p.input.Peek(wire.HeaderSize)
			h, size, _ := wire.ParseHeader(frame)
			frame, err := p.input.Peek(size)
			var d wire.Delivery
			if err != nil {
				p.Fatal(err)
			} else if h.Type == wire.TypeDeliver && d.Decode(frame[wire.HeaderSize:]) == nil {
				acks := &output
				if got++; got <= each/2 {
					acks = &late
				}
				*acks = wire.AppendSettle(*acks, wire.Header{Type: wire.TypeAck, Channel: 1}, &wire.Settle{Queue: q, ID: d.ID})
			}
			_, _ = p.input.Discard(size)
		}
		output = append(output, late...)
	}
	p.write(output)
}

func TestPublishDeliverAndAckAllocateNothingPerMessage(t *testing.T) {
	const rounds, tries, limit = 100, 5, 500
	p := open(t, start(t))
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q, Prefetch: 1000})
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection empties the pools
	for range tries {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p.roundTrips(rounds)
		runtime.ReadMemStats(&after)
		if t.Logf("%d allocations for %d rounds", after.Mallocs-before.Mallocs, rounds); after.Mallocs-before.Mallocs <= limit {
			return
		}
	}
	t.Errorf("want at most %d", limit)
}
