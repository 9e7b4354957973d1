package segment

import (
	"bytes"
	"testing"
)

func TestAnIdleChunkIsReusedOnlyOnceNobodyReadsIt(t *testing.T) {
	const size = 100
	r := newRig(t)
	q := r.durable(1)
	pass := func(number int, into *Batch) {
		r.publish(number, size, false, q)
		q.locked(func() {
			if status := q.Take(into); status != Taken {
				t.Errorf("message %d has status %d", number, status)
			} else {
				q.settleOne(into.Last().Seq)
			}
		})
	}
	var first, second Batch
	pass(1, &first)
	pass(2, &second)
	if !bytes.Equal(first.Last().Body, bodyOf(1, size)) {
		t.Error("a message that was settled has changed while it was being read")
	}
	first.Release()
	second.Release()

	idle := q.idleChunk
	r.publish(3, size, false, q)
	if q.tail[0].buf != idle {
		t.Error("the idle chunk was not reused")
	}
	q.settle(q.takeAll()...)
	if r.lookAround(); r.tailBytes.Load() != 0 || r.cfg.Pool.UsedBytes() != 0 {
		t.Errorf("an idle log holds %d bytes, %d of them as a tail", r.cfg.Pool.UsedBytes(), r.tailBytes.Load())
	}
}
