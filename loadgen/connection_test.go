package loadgen

import (
	"bytes"
	"compress/flate"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

// A bench is a publisher and a connection with a consumer for each queue, with
// no broker and no sockets between them.
type bench struct {
	publisher *publisher
	consumers *connection
}

func newBench(w Workload) bench { return benchFor(address{}, w, maxFrameBytes) }

// inBoth runs a test or a benchmark in each protocol.
func inBoth[T interface{ Run(string, func(T)) bool }](t T, run func(T, address)) {
	t.Run("amqp", func(t T) { run(t, address{}) })
	t.Run("native", func(t T) { run(t, address{native: true}) })
}

func benchFor(addr address, w Workload, maxPayload int) bench {
	top := newTopology(w, "q")
	l, latency := newLedger(w, top.queues), newLatencyRecorder()
	c := &connection{workload: &w, ledger: l, latency: &latency, native: addr.native}
	for queue := range top.queues {
		c.addChannel(l.newCursor(queue))
	}
	return bench{newPublisher(0, top, newEnvelopes(w, top, addr), l, maxPayload), c}
}

// deliveries publishes n messages, and returns them as a broker would deliver
// them, in body frames of maxPayload bytes. edit may change each body.
func (b bench) deliveries(n, maxPayload int, edit func([]byte) []byte) (out []byte) {
	if b.consumers.native {
		return b.nativeDeliveries(n, edit)
	}
	for tag := range uint64(n) {
		route := b.publisher.topology.routes[b.publisher.route]
		var properties, body []byte
		for frames := b.publisher.batch(1, 0); len(frames) > 0; {
			frame, size, err := codec.ParseFrame(frames, maxFrameBytes)
			if err != nil {
				panic(err)
			}
			switch frames = frames[size:]; frame.Type {
			case codec.FrameHeader:
				_, properties, _ = codec.ParseContentHeader(frame.Payload)
			case codec.FrameBody:
				body = append(body, frame.Payload...)
			}
		}
		if edit != nil {
			body = edit(body)
		}
		channel := uint16(b.consumers.ledger.lanes[route.lane].queue + 1)
		deliver := codec.BasicDeliver{ConsumerTag: []byte("loadgen"), DeliveryTag: tag + 1, RoutingKey: []byte(route.key)}
		out = codec.AppendContentHeader(deliver.Append(out, channel), channel, uint64(len(body)), properties)
		out = codec.AppendBody(out, channel, body, maxPayload)
	}
	return out
}

// rewind makes the consumers forget what they have received.
func (b bench) rewind() {
	c := b.consumers
	clear(c.ledger.seen)
	for _, ch := range c.channels {
		clear(ch.cursor.after)
	}
	c.replies = c.replies[:0]
}

func TestDeliveriesSurviveAnyFramingAndAnyReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := Workload{Routing: Direct, Publishers: 32, Queues: 2, Size: rapid.IntRange(MinSize, 200).Draw(t, "size")}
		addr := address{native: rapid.Bool().Draw(t, "native")}
		b := benchFor(addr, w, rapid.IntRange(MinSize, 100).Draw(t, "publisher's frames"))
		input := b.deliveries(5, rapid.IntRange(1, 250).Draw(t, "broker's frames"), nil)
		if addr.native {
			input = native.AppendResult(input, native.Header{Type: native.TypeHeartbeat}, nil)
		} else {
			input = codec.AppendHeartbeat(input)
		}
		var rest []byte
		for len(input) > 0 {
			n := min(len(input), rapid.IntRange(1, 300).Draw(t, "read"))
			if skip := b.consumers.skippable(); skip > 0 && rapid.Bool().Draw(t, "skip") {
				n = min(n, skip)
				b.consumers.skip(n)
			} else {
				var err error
				if rest, err = b.consumers.parse(slices.Concat(rest, input[:n]), 0); err != nil {
					t.Fatal(err)
				}
			}
			input = input[n:]
		}
		if l := b.consumers.ledger; l.delivered != 5 || l.outstanding() != 0 || len(rest) != 0 {
			t.Fatalf("%d delivered, %d outstanding, %d bytes left", l.delivered, l.outstanding(), len(rest))
		}
	})
}

func TestDamageToEitherEndOrToTheSizeIsFound(t *testing.T) { inBoth(t, testDamageIsFound) }

func testDamageIsFound(t *testing.T, addr address) {
	w := preset(t, "latency")
	edits := []func([]byte) []byte{
		func(body []byte) []byte { return slices.Delete(body, 100, 101) },
		func(body []byte) []byte { return make([]byte, len(body)) },
	}
	for i := -stampTailBytes * 8; i < stampHeadBytes*8; i++ {
		edits = append(edits, func(body []byte) []byte {
			bit := (i + len(body)*8) % (len(body) * 8)
			body[bit/8] ^= 1 << (bit % 8)
			return body
		})
	}
	for i, edit := range edits {
		b := benchFor(addr, w, maxFrameBytes)
		_, err := b.consumers.parse(b.deliveries(1, maxFrameBytes, edit), 0)
		if fault, _ := errors.AsType[*Fault](err); fault == nil || fault.Kind != Damaged {
			t.Errorf("edit %d gives %v", i, err)
		}
	}
}

func TestAckModes(t *testing.T) {
	ack := func(tag uint64, multiple bool) []byte {
		return (&codec.BasicAck{DeliveryTag: tag, Multiple: multiple}).Append(nil, 1)
	}
	for mode, want := range map[AckMode][]byte{
		AckAuto:     nil,
		AckSingle:   slices.Concat(ack(1, false), ack(2, false), ack(3, false)),
		AckMultiple: ack(3, true),
	} {
		w := preset(t, "small")
		w.Ack = mode
		b := newBench(w)
		if _, err := b.consumers.parse(b.deliveries(3, maxFrameBytes, nil), 0); err != nil || !bytes.Equal(b.consumers.replies, want) {
			t.Errorf("%s: replies are %x, %v; want %x", mode, b.consumers.replies, err, want)
		}
	}
}

func TestConfirmsGiveCreditBackInAnyOrder(t *testing.T) {
	w := preset(t, "durable")
	w.Confirms = 4
	p := newBench(w).publisher
	p.batch(4, 0)
	for i, step := range []struct {
		ack    codec.BasicAck
		fails  bool
		credit uint64
	}{
		{codec.BasicAck{DeliveryTag: 5}, true, 0},
		{codec.BasicAck{DeliveryTag: 3}, false, 1},
		{codec.BasicAck{DeliveryTag: 3}, true, 1},
		{codec.BasicAck{DeliveryTag: 2, Multiple: true}, false, 3},
		{codec.BasicAck{DeliveryTag: 4, Multiple: true}, false, 4},
	} {
		if err := p.confirm(step.ack, 0); (err != nil) != step.fails || p.credit() != step.credit {
			t.Fatalf("step %d: %v, with credit %d", i, err, p.credit())
		}
	}
}

func TestBodiesAreIncompressible(t *testing.T) {
	b := newBench(preset(t, "kib"))
	var bodies []byte
	b.deliveries(100, maxFrameBytes, func(body []byte) []byte {
		bodies = append(bodies, body...)
		return body
	})
	var packed bytes.Buffer
	z, _ := flate.NewWriter(&packed, flate.BestCompression)
	if _, err := z.Write(bodies); err != nil || z.Close() != nil || packed.Len() < len(bodies)*98/100 {
		t.Errorf("%d bytes compress to %d: %v", len(bodies), packed.Len(), err)
	}
}

func TestMessagesCostNoAllocation(t *testing.T) { inBoth(t, testNoAllocation) }

func testNoAllocation(t *testing.T, addr address) {
	b := benchFor(addr, preset(t, "acked"), maxFrameBytes)
	input := b.deliveries(100, maxFrameBytes, nil)
	allocations := testing.AllocsPerRun(10, func() {
		b.publisher.batch(100, 0)
		b.rewind()
		if _, err := b.consumers.parse(input, 0); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for a batch", allocations)
	}
}

var benchmarked = []string{"small", "kib", "acked", "topic", "durable-500"}

func BenchmarkPublish(b *testing.B) { inBoth(b, benchmarkPublish) }

func benchmarkPublish(b *testing.B, addr address) {
	for _, name := range benchmarked {
		b.Run(name, func(b *testing.B) {
			p := benchFor(addr, preset(b, name), maxFrameBytes).publisher
			for b.Loop() {
				p.batch(uint64(p.ring.slots), 0)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(p.sent), "ns/msg")
		})
	}
}

func BenchmarkConsume(b *testing.B) { inBoth(b, benchmarkConsume) }

func benchmarkConsume(b *testing.B, addr address) {
	for _, name := range benchmarked {
		b.Run(name, func(b *testing.B) {
			bench := benchFor(addr, preset(b, name), maxFrameBytes)
			input := bench.deliveries(bench.publisher.ring.slots, maxFrameBytes, nil)
			for b.Loop() {
				bench.rewind()
				if _, err := bench.consumers.parse(input, 0); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(bench.consumers.ledger.delivered), "ns/msg")
		})
	}
}
