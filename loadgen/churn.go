package loadgen

// This file is the clients that come and go beside the load. They block, so each
// kind has a goroutine, which shares nothing with the loop until it has ended.

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/leveretmq/leveret/codec"
)

const (
	// A visitor takes up to visitorPrefetch messages, and holds them for visitorStay.
	visitorPrefetch = 20
	visitorStay     = 5 * time.Millisecond
	// churnBodyBytes is the size of the message in each of ConnectionChurn's cycles.
	churnBodyBytes = 100
)

// blocks reports whether a workload has clients that run outside the loop.
func (w Workload) blocks() bool { return w.Cycle != "" || w.ConsumerChurn > 0 || w.ConnectionChurn > 0 }

// withChurn calls load while clients come and go. If one of them fails, that ends
// load's context and is the error.
func (e *engine) withChurn(parent context.Context, addr address, t *topology, load func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var clients sync.WaitGroup
	done := make(chan struct{})
	repeat := func(name string, perSecond int, count *uint64, do func() error) {
		ticker := time.NewTicker(time.Second / time.Duration(perSecond))
		defer ticker.Stop()
		for {
			if err := do(); err != nil {
				fail(blame(name, err))
				return
			}
			*count++
			select {
			case <-done:
				return
			case <-ticker.C:
			}
		}
	}

	w, patience, events := e.workload, e.opts.StallTimeout, e.result.Events
	if w.ConnectionChurn > 0 {
		c, err := newCycler(ctx, addr, Workload{Cycle: ConnectionCycle, Size: churnBodyBytes}, t, 0, patience)
		if err != nil {
			return blame("connection churn", err)
		}
		clients.Go(func() {
			repeat("connection churn", w.ConnectionChurn, &events.ConnectionCycles, func() error { return c.cycle(ctx) })
		})
	}
	if w.ConsumerChurn > 0 {
		clients.Go(func() {
			repeat("consumer churn", w.ConsumerChurn, &events.ConsumerVisits, func() error {
				n, queues := events.ConsumerVisits, uint64(len(t.queues))
				return visit(ctx, addr, t.queues[n%queues], n/queues%2 == 0, patience)
			})
		})
	}
	err := load(ctx)
	if err != nil {
		fail(err)
	}
	close(done)
	clients.Wait()
	e.result.Events = events
	if parent.Err() != nil || err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return context.Cause(ctx)
}

// visit consumes from a queue and leaves without an ack, by connection.close if
// it is polite and otherwise by hanging up.
func visit(ctx context.Context, addr address, queue string, polite bool, patience time.Duration) error {
	c, err := dialChannel(ctx, addr)
	if err != nil {
		return err
	}
	defer c.abort()
	if err := c.Call(ctx, firstChannel, &codec.BasicQos{PrefetchCount: visitorPrefetch}, &codec.BasicQosOk{}); err != nil {
		return err
	}
	if err := c.Call(ctx, firstChannel, &codec.BasicConsume{Queue: []byte(queue)}, &codec.BasicConsumeOk{}); err != nil {
		return err
	}
	if time.Sleep(visitorStay); !polite {
		return nil
	}
	err = c.send((&codec.ConnectionClose{ReplyCode: codec.ReplySuccess}).Append(nil, 0), patience)
	for id := codec.IDBasicDeliver; err == nil && id == codec.IDBasicDeliver; {
		id, err = awaitMethod(c.conn(), codec.IDBasicDeliver, codec.IDConnectionCloseOk)
	}
	return err
}
