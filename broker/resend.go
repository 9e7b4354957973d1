package broker

import (
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

// resendMargin is the part of a visit's time that a resend leaves for its last sync.
const resendMargin = 5 * time.Second

// A ResendResult counts what became of the messages that a resend was asked for.
// All but those that were resent are still in their queue.
type ResendResult struct {
	Resent         int
	NotDeadLetters int
	QueueMissing   int
	QueueFull      int
	AccessRefused  int // the user may not publish with their exchange and key
	NotExamined    int // the visit's time ran out
}

// Resend moves the dead letters among a queue's next count messages to the queues
// that they last died in, and to no others. Consumers see the exchange and the key
// that a letter had there. It needs the permissions to get from the queue, and to
// publish both to the default exchange and as the letter was published.
//
// A letter stays live in its source until it is journaled in its target, so a crash
// can repeat it but not lose it. When Resend returns, both changes are safe.
func (v *Visit) Resend(queue string, count int) (ResendResult, error) {
	r := &resend{loop: v.loop, full: make(map[*Queue]bool)}
	defer v.loop.Post(r.finish) // for a visit that is cut short
	deadline, limited := v.ctx.Deadline()
	err := v.Do(func(s *Session, _ *Channel) (Wait, error) { return nil, r.start(s, queue, count) })
	for more := true; more && err == nil && (!limited || time.Until(deadline) > resendMargin); {
		err = v.Do(func(s *Session, _ *Channel) (Wait, error) {
			wait, err := r.round(s)
			more = r.NotExamined > 0
			return wait, err
		})
	}
	if err == nil {
		err = v.Do(func(*Session, *Channel) (Wait, error) {
			r.finish()
			return v.loop.broker.untilSynced(r.batch), nil
		})
	}
	if err != nil {
		return ResendResult{}, err
	}
	return r.ResendResult, nil
}

// A resend belongs to its visit's loop.
type resend struct {
	ResendResult
	loop     *Loop
	source   *Queue
	batch    uint64 // of the journal, that makes it all safe
	finished bool
	// staying has, by level, the messages that were passed over. They remain taken
	// until the end, since each would otherwise be the next again.
	staying map[uint8]*takenRun
	// full has the targets that a letter did not fit in. No later one may overtake it.
	full map[*Queue]bool
}

type takenRun struct {
	seqs         segment.Ranges
	count, bytes int
}

func (r *resend) start(s *Session, queue string, count int) error {
	q, err := s.lockQueue(queue)
	if err != nil {
		return err
	}
	defer q.mu.Unlock()
	// Letters that die again at once must not keep it going.
	r.source, r.NotExamined, r.staying = q, min(count, q.ready()), make(map[uint8]*takenRun)
	return s.authorizePublish(nil)
}

// round is the work of one turn of the loop.
func (r *resend) round(s *Session) (Wait, error) {
	if wait := s.Admit(); wait != nil {
		return wait, nil
	}
	batch := batches.Get().(*segment.Batch)
	defer releaseBatch(batch)
	wait, err := r.take(batch)
	for i := range batch.Records {
		if stored := r.send(s, &batch.Records[i]); stored != nil {
			wait = stored // a blob-sized message is the last of its round
		}
	}
	return wait, err
}

func (r *resend) take(into *segment.Batch) (Wait, error) {
	q := r.source
	q.mu.Lock()
	defer q.mu.Unlock()
	for bytes := 0; r.NotExamined > 0 && len(into.Records) < forwardRoundMessages && bytes < forwardRoundBytes; r.NotExamined-- {
		if q.deleted {
			return nil, q.name().notFound()
		}
		before := len(into.Records)
		if wait, err := q.get(into, false, r.loop); wait != nil || err != nil {
			return wait, err
		} else if len(into.Records) == before { // consumers have had the rest
			r.NotExamined = 0
			break
		}
		bytes += len(into.Last().Envelope) + len(into.Last().Body)
	}
	return nil, nil
}

func (r *resend) send(s *Session, record *Record) Wait {
	lp, level, seq, size := r.loop, record.Level, record.Seq, len(record.Body)
	if count := r.address(s, record); count != nil {
		*count++
		r.stay(level, seq, size)
		return nil
	}
	target := lp.parcel.queues[0]
	arrived := func(batch uint64, refused bool) {
		if refused {
			r.full[target] = true
			r.QueueFull++
			r.stay(level, seq, size)
			return
		}
		r.Resent++
		r.batch = max(r.batch, batch, r.settle(level, seq, size))
	}
	if lp.share(record) {
		defer record.Shared.Release()
	}
	p := lp.pack(record.Body, record.Shared)
	if p.blobSized() {
		return lp.enqueueBlobSized(p, arrived)
	}
	arrived(lp.enqueue(p))
	return nil
}

// address makes the loop's draft and route of a dead letter. If the message has to
// stay, it returns the count of those that stay for the same reason.
func (r *resend) address(s *Session, record *Record) *int {
	lp, d := r.loop, &r.loop.draft
	d.open(record.Envelope)
	queue, exchange, key := lastDeath(d.decoded.Headers())
	if queue == nil {
		return &r.NotDeadLetters
	}
	// Anybody can write an x-death, so it must not lend the user another exchange's name.
	if s.authorizePublish(exchange) != nil || s.authorizeTopic(mayWrite, string(exchange), key) != nil {
		return &r.AccessRefused
	}
	lp.topology.Lock()
	target := s.vhost.queues[string(queue)]
	lp.topology.Unlock()
	if target == nil || !target.routable.Load() {
		return &r.QueueMissing
	} else if r.full[target] || !target.hasRoom(len(record.Body)) {
		r.full[target] = true
		return &r.QueueFull
	}
	d.notes, d.exchange, d.key, d.timed = nil, exchange, key, false
	lp.forgetRoute()
	lp.parcel.queues = append(lp.parcel.queues, target)
	return nil
}

// lastDeath reads the newest entry of x-death. One that names no valid exchange and
// key is given those of a message that is sent straight to its queue.
func lastDeath(headers codec.Table) (queue, exchange, key []byte) {
	entry, _ := firstOf(arrayField(headers, "x-death")).Table()
	queue, exchange = textArgument(entry, "queue"), textArgument(entry, "exchange")
	key, ok := firstOf(arrayField(entry, "routing-keys")).Bytes()
	if !ok || max(len(exchange), len(key)) > codec.MaxShortString {
		return queue, nil, queue
	}
	return queue, exchange, key
}

func firstOf(array codec.Array) codec.Value {
	for v := range array.All() {
		return v
	}
	return codec.Value{}
}

// hasRoom reports whether the queue would take a message and push out no other.
func (q *Queue) hasRoom(size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.over(1, size, 5) && !q.refuses(size)
}

// settle removes a letter from the source, and returns the journal batch that has that.
func (r *resend) settle(level uint8, seq uint64, size int) uint64 {
	q := r.source
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.uncount(1, size); q.deleted {
		return 0
	}
	q.logs[level].Settle(segment.Ranges{{First: seq, Last: seq}})
	return q.logs[level].LastBatch()
}

// uncount takes messages off the source's count of unacked ones. Its mutex is held.
func (r *resend) uncount(messages, bytes int) {
	q := r.source
	q.stir(r.loop)
	q.unacked, q.unackedBytes = q.unacked-messages, q.unackedBytes-bytes
	q.chargeRemains()
}

func (r *resend) stay(level uint8, seq uint64, size int) {
	run := r.staying[level]
	if run == nil {
		run = new(takenRun)
		r.staying[level] = run
	}
	run.seqs.Add(seq)
	run.count, run.bytes = run.count+1, run.bytes+size
	if r.finished {
		r.finish()
	}
}

// finish puts the messages that stay back in their places, with the marks that they had.
func (r *resend) finish() {
	if r.finished = true; len(r.staying) == 0 {
		return
	}
	q := r.source
	q.mu.Lock()
	defer q.mu.Unlock()
	for level, run := range r.staying {
		if r.uncount(run.count, run.bytes); !q.deleted {
			returnRun(q.logs[level], run.seqs, run.bytes)
		}
	}
	q.touch(r.loop)
	clear(r.staying)
}
