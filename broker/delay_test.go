package broker

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDelaysLeaveByDueTimeAndThenInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var heap delayHeap
	var model []delay
	var seq uint64
	for range 20 {
		for range random.IntN(3 * delayPageEntries) {
			seq++
			d := delay{due: random.Int64N(100), seq: seq}
			heap.push(d)
			model = append(model, d)
		}
		slices.SortStableFunc(model, func(a, b delay) int { return int(a.due - b.due) })
		for range random.IntN(len(model) + 1) {
			if got := heap.pop(); got != model[0] {
				t.Fatalf("popped %v, want %v", got, model[0])
			}
			model = model[1:]
		}
		if spare := len(heap.pages) - heap.size/delayPageEntries; spare > 2 {
			t.Fatalf("%d entries keep %d pages", heap.size, len(heap.pages))
		}
	}
}
