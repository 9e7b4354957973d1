package native

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

const (
	// maxRuns of a channel's publishes may wait for the disk before its next one does.
	maxRuns = 64 << 10
	// maxIdleRuns is the most that a channel with none keeps room for.
	maxIdleRuns = 256
)

// A run is publishes whose ids count up, and which one response can answer.
type run struct {
	first, count uint32
	unrouted     bool
}

// await notes a publish that the broker will confirm.
func (ch *channel) await(id uint32, unrouted bool) {
	if n := len(ch.unconfirmed); n > 0 {
		if last := &ch.unconfirmed[n-1]; last.first+last.count == id && last.unrouted == unrouted {
			last.count++
			return
		}
	}
	ch.unconfirmed = append(ch.unconfirmed, run{id, 1, unrouted})
}

func (ch *channel) confirmed() bool { return len(ch.unconfirmed) == 0 }

var errQueueFull = codec.Errorf(codec.ContentTooLarge, "a queue is at its length limit, and has refused the message")

// Confirm implements broker.Sink.
func (ch *channel) Confirm(_, count uint64, refused bool) {
	conn := ch.conn.conn
	for count > 0 {
		r, n := &ch.unconfirmed[ch.answered], uint32(1)
		if refused {
			ch.conn.refuse(wire.Header{Type: wire.TypePublish, Channel: ch.id, ID: r.first}, errQueueFull)
		} else {
			n = uint32(min(count, uint64(r.count)))
			conn.Send(wire.AppendPublished(conn.Space(wire.PublishedSize), ch.id, r.first, wire.Published{Count: n, Unrouted: r.unrouted}))
		}
		if r.first, r.count, count = r.first+n, r.count-n, count-uint64(n); r.count == 0 {
			ch.answered++
		}
	}
	switch {
	case ch.answered == len(ch.unconfirmed) && cap(ch.unconfirmed) > maxIdleRuns:
		ch.unconfirmed, ch.answered = nil, 0
	case 2*ch.answered >= len(ch.unconfirmed):
		ch.unconfirmed, ch.answered = slices.Delete(ch.unconfirmed, 0, ch.answered), 0
	}
}
