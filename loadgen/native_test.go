package loadgen

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

func nativeBench(w Workload) bench { return benchFor(address{native: true}, w, MaxSize) }

// nativeDeliveries is deliveries for that protocol. A message's id is its number, as long as a UUID.
func (b bench) nativeDeliveries(n int, edit func([]byte) []byte) (out []byte) {
	for range n {
		lane := b.publisher.topology.routes[b.publisher.route].lane
		id := fmt.Appendf(nil, "%036d", b.publisher.sent)
		var m native.Delivery
		if err := m.Message.Decode(b.publisher.batch(1, 0)[native.HeaderSize:]); err != nil {
			panic(err)
		}
		if m.ID = id; edit != nil {
			m.Body = edit(slices.Clone(m.Body))
		}
		out = native.AppendRequest(out, native.Header{Type: native.TypeDeliver, Channel: uint16(b.consumers.ledger.lanes[lane].queue + 1)}, &m)
	}
	return out
}

func wantMatch(t *testing.T, err error, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(fmt.Sprint(err)) {
		t.Errorf("got %v, want %s", err, pattern)
	}
}

func TestNativeDeliveriesAreCheckedForCountAndOrder(t *testing.T) {
	for want, order := range map[string][]int{"message 1 .* duplicated": {0, 1, 1}, "message 1 .* reordered": {0, 2, 1}} {
		b := nativeBench(preset(t, "small"))
		frames := [][]byte{b.nativeDeliveries(1, nil), b.nativeDeliveries(1, nil), b.nativeDeliveries(1, nil)}
		_, err := b.consumers.parse(slices.Concat(frames[order[0]], frames[order[1]], frames[order[2]]), 0)
		wantMatch(t, err, want)
	}
}

func TestNativeAcksLeaveOutADeliveryThatIsStillArriving(t *testing.T) {
	ack := func(n int, multiple bool) []byte {
		m := native.Settle{Queue: []byte("q"), ID: fmt.Appendf(nil, "%036d", n), Multiple: multiple}
		return native.AppendSettle(nil, native.Header{Type: native.TypeAck, Channel: 1}, &m)
	}
	for mode, want := range map[AckMode][]byte{AckAuto: nil, AckSingle: slices.Concat(ack(0, false), ack(1, false)), AckMultiple: ack(1, true)} {
		w := preset(t, "small")
		w.Ack = mode
		b := nativeBench(w)
		b.consumers.channels[0].queue = []byte("q")
		input := b.nativeDeliveries(3, nil)
		if _, err := b.consumers.parse(input[:len(input)-1], 0); err != nil || !bytes.Equal(b.consumers.replies, want) {
			t.Errorf("%s: replies are %q, %v; want %q", mode, b.consumers.replies, err, want)
		}
	}
}

func TestNativeResponses(t *testing.T) {
	confirm := func(id, count uint32) []byte {
		return native.AppendPublished(nil, 1, id, native.Published{Count: count})
	}
	refusal := func(typ native.Type, channel uint16, id uint32) []byte {
		return native.AppendError(nil, native.Header{Type: typ, Channel: channel, ID: id}, &codec.Error{Code: 311, Text: "no"})
	}
	for _, test := range []struct {
		input  []byte
		want   string
		credit uint64
	}{
		{confirm(1, 4), "<nil>", 4},
		{slices.Concat(confirm(3, 2), confirm(1, 1)), "<nil>", 3},
		{slices.Concat(confirm(1, 2), confirm(2, 1)), "twice", 2},
		{confirm(5, 1), "unknown publish 5", 0},
		{confirm(4, 2), "2 publishes from id 4, of 1", 0},
		{native.AppendPublished(nil, 1, 2, native.Published{Count: 1, Unrouted: true}), "message 1 .* returned", 0},
		{refusal(native.TypePublish, 1, 3), "message 2 .* nacked: 311 no", 0},
		{refusal(native.TypeAck, 1, 0), "refused a request of type 0x0b: 311 no", 0},
		{refusal(native.TypeClosed, 0, 0), "closed the connection: 311 no", 0},
		{refusal(native.TypeCancelled, 1, 0), "cancelled a consumer", 0},
		{refusal(native.TypeBlocked, 0, 0), "<nil>", 0},
	} {
		w := preset(t, "durable")
		w.Confirms = 4
		b := nativeBench(w)
		b.consumers.publisher = b.publisher
		b.publisher.batch(4, 0)
		_, err := b.consumers.parse(test.input, 0)
		if wantMatch(t, err, test.want); b.publisher.credit() != test.credit {
			t.Errorf("%s: the credit is %d, want %d", test.want, b.publisher.credit(), test.credit)
		}
	}
}

func TestNativePublishIDsWrapAroundZero(t *testing.T) {
	p := nativeBench(preset(t, "durable")).publisher
	p.sent, p.answered.next = 1<<32-2, 1<<32-2
	for frame := range slices.Chunk(p.batch(4, 0), p.ring.slotBytes) {
		h, _, _ := native.ParseHeader(frame)
		if err := p.answer(h.ID, 0, (&native.Published{Count: 1}).Append(nil), 0); h.ID == 0 || err != nil {
			t.Errorf("id %d: %v", h.ID, err)
		}
	}
	if p.unconfirmed() != 0 {
		t.Errorf("%d are unconfirmed", p.unconfirmed())
	}
}

func FuzzNativeInput(f *testing.F) {
	w := Workload{Routing: Direct, Publishers: 1, Queues: 1, Size: 20, Ack: AckMultiple, Confirms: 4}
	f.Add(nativeBench(w).nativeDeliveries(2, nil), uint8(70), false)
	f.Add(native.AppendPublished(nil, 1, 1, native.Published{Count: 2}), uint8(3), true)
	f.Fuzz(func(t *testing.T, input []byte, readBytes uint8, publishes bool) {
		b := nativeBench(w)
		if b.publisher.batch(2, 0); publishes {
			b.consumers.publisher = b.publisher
		}
		var rest []byte
		for read := range slices.Chunk(input, int(readBytes)+1) {
			var err error
			if rest, err = b.consumers.parse(slices.Concat(rest, read), 0); err != nil {
				break
			}
		}
		if delivered := b.consumers.ledger.delivered; delivered > 2 || b.publisher.unconfirmed() > 2 {
			t.Errorf("of 2 messages, %d are delivered and %d unconfirmed", delivered, b.publisher.unconfirmed())
		}
	})
}
