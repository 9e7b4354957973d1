package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/router"
)

const (
	// A batch is what a kill can make arrive twice. Batches start with one message
	// and grow, so that a queue which is stuck is hardly disturbed by an attempt.
	maxBatch      = 1000
	maxBatchBytes = 32 << 20 // judged by the batch before
	batchGrowth   = 16

	lockAttempts = 10
)

// A worker works on one queue at a time, and keeps its links for the next.
type worker struct {
	*migration
	from, to  *link  // or nil
	published uint64 // on to's channel
	consumed  uint64 // consumers started, for their tags
}

// connect makes *l a link to a virtual host of b.
func (w *worker) connect(ctx context.Context, l **link, b *broker, vhost string) (err error) {
	if *l != nil && (*l).vhost == vhost {
		return nil
	}
	(*l).close(ctx)
	if *l, err = b.dial(ctx, vhost); err != nil || b == w.source {
		return err
	}
	w.published = 0
	return w.to.call(ctx, &codec.ConfirmSelect{}, &codec.ConfirmSelectOk{})
}

func (w *worker) hangUp(ctx context.Context) {
	w.from.close(ctx)
	w.to.close(ctx)
	w.from, w.to = nil, nil
}

// A transfer is a worker's move of one queue's messages.
type transfer struct {
	*worker
	queue   *queue
	room    *room
	funnel  []byte
	matches router.Matches
}

func (w *worker) move(ctx context.Context, q *queue) error {
	room, err := w.measure(ctx, q)
	if err != nil {
		return err
	} else if room.messages() <= 0 {
		return errFull()
	}
	sum := sha256.Sum256([]byte(q.name))
	scratch := fmt.Sprintf("%s%x", scratchPrefix, sum[:12])
	if err := w.connect(ctx, &w.to, w.target, q.vhost); err != nil {
		return err
	}
	if err := w.lock(ctx, q.vhost, scratch); err != nil {
		return err
	}
	// Under the lock, since what another migration held has come back by then.
	if err := w.checkSource(ctx, q); err != nil {
		return err
	}
	from, to := w.from.conn, w.to.conn
	finished, finish := context.WithCancel(context.WithoutCancel(ctx))
	defer finish()
	defer context.AfterFunc(ctx, func() {
		if sleep(finished, stopGrace) == nil {
			from.Close()
			to.Close()
		}
	})()

	t := &transfer{worker: w, queue: q, room: room, funnel: []byte(scratch)}
	defer t.closeFunnel(ctx)
	if err := t.openFunnel(ctx); err != nil {
		return err
	}
	if err := t.run(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	delete(w.obstacles, q.queueID)
	w.mu.Unlock()
	return w.from.call(ctx, &codec.QueueDelete{Queue: []byte(scratch)}, &codec.QueueDeleteOk{})
}

// lock connects to the source and declares an exclusive queue there. That keeps
// this migration from overtaking the messages which another one holds, or one that
// was killed and whose connection the source has yet to find dead.
func (w *worker) lock(ctx context.Context, vhost, name string) error {
	for attempt := range lockAttempts {
		if err := w.connect(ctx, &w.from, w.source, vhost); err != nil {
			return err
		}
		err := w.from.rawCall(ctx, exclusiveQueue(name), &codec.QueueDeclareOk{})
		switch {
		case err == nil && attempt > 0:
			return sleep(ctx, pollPause) // RabbitMQ may requeue after it lets go
		case !refusedWith(err, codec.ResourceLocked):
			return w.from.blame(err)
		}
		w.from.close(ctx)
		w.from = nil
		if err := sleep(ctx, pollPause); err != nil {
			return err
		}
	}
	return passing("another migration is moving it; if none is running, close the connection that owns %s at the source", name)
}

func (t *transfer) run(ctx context.Context) error {
	for left, size := t.queue.ready, int64(1); left > 0; {
		if err := ctx.Err(); err != nil {
			return err
		} else if t.room.messages() <= 0 {
			return errFull()
		}
		b := &batch{transfer: t, size: min(size, left, t.room.messages())}
		moved, err := b.move(ctx)
		if moved > 0 {
			t.Progress.add(moved)
			t.mu.Lock()
			t.moved[t.queue.queueID] += moved
			t.mu.Unlock()
		}
		if o, ok := errors.AsType[*obstacle](err); ok && t.queue.quorum() && b.taken > moved {
			return lasting("%v; note that each attempt counts towards the source's delivery limit", o)
		} else if err != nil || moved < b.size {
			return err
		}
		left -= moved
		size = max(1, min(size*batchGrowth, maxBatch, maxBatchBytes/cmp.Or(b.bytes/moved, 1)))
	}
	return nil
}
