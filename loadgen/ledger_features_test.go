package loadgen

import (
	"slices"
	"strings"
	"testing"
)

func TestLedgerHoldsFeaturesToTheirPromises(t *testing.T) {
	// Two messages are published in every lane. Consumers are numbered as they
	// subscribe, and the last delivery is the one at fault.
	type delivery struct {
		queue, consumer int
		lane            uint16
		sequence        uint32
	}
	const relay = -1
	first, second, dead := delivery{consumer: relay}, delivery{consumer: relay, sequence: 1}, delivery{}
	for _, test := range []struct {
		preset     string
		deliveries []delivery
		want       FaultKind
	}{
		{"cc", []delivery{{queue: 0}, {queue: 2}, {queue: 3}}, Misrouted},
		{"cc", []delivery{{queue: 3, lane: 1}, {queue: 2, lane: 1}}, Misrouted},
		{"consistent-hash", []delivery{{queue: 4, lane: 9}, {queue: 4}, {queue: 5, sequence: 1}}, Misrouted},
		{"priority", []delivery{{}, {sequence: 1}, {lane: 1}, {lane: 3}}, Reordered},
		{"single-active", []delivery{{}, {consumer: 1, sequence: 1}}, Misrouted},
		{"consumer-priority", []delivery{{sequence: 1}, {consumer: 1}}, Misrouted},
		{"max-length", []delivery{{}}, Early},
		{"dead-letter", []delivery{first, dead, {sequence: 1}}, Early},
		{"dead-letter", []delivery{second}, Reordered},
		{"delivery-limit", []delivery{first, second, dead}, Early},
		{"delivery-limit", []delivery{first, second, first, dead, second, second}, Duplicated},
	} {
		t.Run(test.preset, func(t *testing.T) {
			w := preset(t, test.preset)
			l := newLedger(w, newTopology(w, "q").queues)
			for i := range 2 * len(l.lanes) {
				l.issue(0, i/2)
			}
			for i, d := range test.deliveries {
				c := l.rankedCursor(d.queue, d.consumer)
				c.relays = d.consumer == relay
				var got FaultKind
				if err := l.deliver(c, stamp{lane: d.lane, sequence: d.sequence}); err != nil {
					got = err.(*Fault).Kind //nolint:errorlint // The ledger wraps nothing.
				}
				if last := i == len(test.deliveries)-1; last && got != test.want || !last && got != "" {
					t.Fatalf("delivery %d is %q", i, got)
				}
			}
		})
	}
}

func TestAKeyThatNeverArrivesIsNamed(t *testing.T) {
	w := preset(t, "consistent-hash")
	l := newLedger(w, newTopology(w, "q").queues)
	l.issue(0, 7)
	if got, want := l.firstMissing().Error(), "message 0 from publisher 0 with key 7 was lost"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMessageMustWaitOutItsDelay(t *testing.T) {
	w := preset(t, "ttl")
	b := newBench(w)
	if _, err := b.consumers.parse(b.deliveries(1, maxFrameBytes, nil), tickAt(w.Delay)); err != nil {
		t.Fatal(err)
	}
	_, err := b.consumers.parse(b.deliveries(1, maxFrameBytes, nil), tickAt(w.Delay/2))
	wantFault(t, err, Fault{Kind: Early, Queue: "q-0", Sequence: 1})
}

func TestOneReadMustFitAGlobalPrefetch(t *testing.T) {
	w := preset(t, "global-prefetch")
	w.Prefetch = 2
	c := newBench(w).consumers
	for i := range 3 {
		if err := c.shareChannel(&c.channels[0], []byte("0")); (err != nil) != (i == 2) {
			t.Errorf("delivery %d: %v", i, err)
		}
	}
}

func TestAReplyMustReachItsOwnPublisher(t *testing.T) {
	b := newBench(preset(t, "reply-to"))
	c := b.consumers
	c.publisher = b.publisher
	wantFault(t, c.takeReply(&c.channels[0], stamp{publisher: 1}), Fault{Kind: Misrouted, Publisher: 1, Queue: "q-0"})
}

func TestAPatchedEnvelopeIsThatOfItsRoute(t *testing.T) {
	for _, w := range Presets() {
		w.Keys, w.Headers = min(w.Keys, 200), 2
		top := newTopology(w, "q")
		e := newEnvelopes(w, top, address{user: "guest"})
		got := slices.Clone(e.first)
		for i, r := range top.routes {
			alone := *top
			alone.routes = []route{r}
			if e.patch(got, i); !slices.Equal(got, newEnvelopes(w, &alone, address{user: "guest"}).first) {
				t.Fatalf("%s: route %d is %q", w.Name, i, got)
			}
		}
	}
}
