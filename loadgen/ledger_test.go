package loadgen

import (
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"
)

func wantFault(t interface {
	Helper()
	Fatalf(string, ...any)
}, err error, want Fault) {
	t.Helper()
	got, _ := errors.AsType[*Fault](err)
	if got == nil || got.Kind != want.Kind || got.Publisher != want.Publisher || got.Queue != want.Queue || got.Sequence != want.Sequence {
		t.Fatalf("got %v, want %v", err, &want)
	}
}

func TestLedgerNamesEachFault(t *testing.T) {
	// Publisher 1 sends messages 0 to 2 to queue b, which has consumers 0 and 1.
	// Consumer 2 is on queue a.
	type delivery struct {
		consumer int
		sequence uint32
	}
	tests := []struct {
		name       string
		deliveries []delivery
		kind       FaultKind
		sequence   uint64
	}{
		{"gap", []delivery{{0, 0}, {1, 2}}, Lost, 1},
		{"missing end", []delivery{{0, 0}, {1, 1}}, Lost, 2},
		{"repeat", []delivery{{0, 0}, {0, 0}}, Duplicated, 0},
		{"repeat on another consumer", []delivery{{0, 0}, {1, 0}}, Duplicated, 0},
		{"repeat beyond a gap", []delivery{{0, 2}, {1, 2}}, Duplicated, 2},
		{"swap", []delivery{{0, 1}, {0, 0}}, Reordered, 0},
		{"swap beyond a gap", []delivery{{0, 2}, {0, 1}}, Reordered, 1},
		{"wrong queue", []delivery{{2, 0}}, Misrouted, 0},
		{"invention", []delivery{{0, 3}}, Damaged, 3},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			l := newLedger(Workload{Publishers: 2, Queues: 2}, []string{"a", "b"})
			for range 3 {
				l.issue(1, 1)
			}
			cursors := []*cursor{l.newCursor(1), l.newCursor(1), l.newCursor(0)}
			var err error
			for _, d := range test.deliveries {
				if err != nil {
					t.Fatalf("failed too soon: %v", err)
				}
				err = l.deliver(cursors[d.consumer], stamp{publisher: 1, lane: 1, sequence: d.sequence})
			}
			if err == nil {
				err = l.firstMissing()
			}
			wantFault(t, err, Fault{Kind: test.kind, Publisher: 1, Queue: "b", Sequence: test.sequence})
		})
	}
}

func TestFanoutOwesEveryQueueACopy(t *testing.T) {
	l := newLedger(Workload{Routing: Fanout, Publishers: 1, Queues: 3}, []string{"a", "b", "c"})
	l.issue(0, 0)
	for _, queue := range []int{0, 2} {
		c := l.newCursor(queue)
		if err := l.deliver(c, stamp{}); err != nil {
			t.Fatal(err)
		}
	}
	if got := l.outstanding(); got != 1 {
		t.Errorf("%d deliveries outstanding, want 1", got)
	}
	wantFault(t, l.firstMissing(), Fault{Kind: Lost, Queue: "b"})
}

func TestSequenceNumbersOutgrowTheStamp(t *testing.T) {
	l := newLedger(Workload{Publishers: 1, Queues: 1}, []string{"a"})
	l.sent[0], l.seen[0].next = math.MaxUint32-1, math.MaxUint32-1
	c := l.newCursor(0)
	for range 4 {
		if err := l.deliver(c, stamp{sequence: uint32(l.issue(0, 0))}); err != nil {
			t.Fatal(err)
		}
	}
	wantFault(t, l.deliver(c, stamp{sequence: 0}), Fault{Kind: Duplicated, Queue: "a", Sequence: 1 << 32})
}

// A queue may deal its messages to its consumers in any way, and they may be
// read in any order. Only the message that is withheld is at fault.
func TestAnyFairDealPassesAndAnyLossIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const publishers, consumers = 2, 3
		l := newLedger(Workload{Publishers: publishers, Queues: 1}, []string{"a"})
		total := rapid.IntRange(1, 400).Draw(t, "total")
		withheld := rapid.IntRange(-total, total-1).Draw(t, "withheld")
		var lost stamp
		var hands [consumers][]stamp
		var turns []int
		for i := range total {
			p, c := rapid.IntRange(0, publishers-1).Draw(t, "publisher"), rapid.IntRange(0, consumers-1).Draw(t, "consumer")
			s := stamp{publisher: uint16(p), sequence: uint32(l.issue(p, 0))}
			if i == withheld {
				lost = s
			} else {
				hands[c], turns = append(hands[c], s), append(turns, c)
			}
		}
		cursors := [consumers]*cursor{l.newCursor(0), l.newCursor(0), l.newCursor(0)}
		for _, c := range rapid.Permutation(turns).Draw(t, "turns") {
			if err := l.deliver(cursors[c], hands[c][0]); err != nil {
				t.Fatal(err)
			}
			hands[c] = hands[c][1:]
		}
		if (l.outstanding() > 0) != (withheld >= 0) || (l.firstMissing() != nil) != (withheld >= 0) {
			t.Fatalf("%d outstanding, first missing: %v", l.outstanding(), l.firstMissing())
		}
		if withheld >= 0 {
			wantFault(t, l.firstMissing(), Fault{Kind: Lost, Publisher: int(lost.publisher), Queue: "a", Sequence: uint64(lost.sequence)})
		}
	})
}

func TestSeqSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set seqSet
		model := map[uint64]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				n := set.next/2 + rapid.Uint64Range(0, set.next/2+300).Draw(t, "n")
				if set.add(n) == model[n] {
					t.Fatalf("add(%d) = %v", n, model[n])
				}
				model[n] = true
			},
			"addBelow": func(t *rapid.T) {
				end := rapid.Uint64Range(0, set.next+100).Draw(t, "end")
				set.addBelow(end)
				for n := range end {
					model[n] = true
				}
			},
			"": func(t *rapid.T) {
				if set.len() != uint64(len(model)) || model[set.next] {
					t.Fatalf("len %d and next %d, for %v", set.len(), set.next, model)
				}
			},
		})
	})
}
