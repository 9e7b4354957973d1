package admin

import (
	"context"
	"fmt"
	"maps"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/leveretmq/leveret/broker"
)

const (
	sampleInterval = time.Second
	// retention is how long a sample is kept, and how long an object is sampled
	// after somebody last asked for its history.
	retention = 10 * time.Minute
	// maxWatched objects are sampled at once. The one that was asked for longest ago gives way.
	maxWatched = 128
)

// A subject is an object that can have a history.
type subject struct{ kind, vhost, name string }

type sample struct {
	atMs   int64
	counts broker.Counts
}

// A reading gets a subject's counters now, and fails if that has gone.
type reading func(context.Context, *broker.Broker) (broker.Counts, error)

type watch struct {
	read    reading
	askedAt time.Time
	samples []sample // oldest first; none changes once it is there
}

// A history samples only the objects that somebody has asked it about.
type history struct {
	mu       sync.Mutex
	watched  map[subject]*watch
	sampling bool
}

// ask returns a subject's samples, and whether the caller must start the sampling.
func (h *history) ask(about subject, read reading, now time.Time, counts *broker.Counts) (_ []sample, start bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.watched[about]
	if w == nil {
		h.makeRoom()
		w = &watch{samples: []sample{{now.UnixMilli(), *counts}}}
		h.watched[about] = w
	}
	w.read, w.askedAt = read, now
	start, h.sampling = !h.sampling, true
	return w.samples, start
}

func (h *history) makeRoom() {
	if h.watched == nil {
		h.watched = make(map[subject]*watch)
	} else if len(h.watched) == maxWatched {
		var stalest subject
		for about, w := range h.watched {
			if other := h.watched[stalest]; other == nil || w.askedAt.Before(other.askedAt) {
				stalest = about
			}
		}
		delete(h.watched, stalest)
	}
}

// sample adds one to each subject, and reports whether any is left.
func (h *history) sample(ctx context.Context, b *broker.Broker, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.watched, func(_ subject, w *watch) bool {
		counts, err := w.read(ctx, b)
		if counts[broker.Published] < w.samples[len(w.samples)-1].counts[broker.Published] {
			w.samples = nil // it is another of the same name
		}
		w.samples = append(w.samples, sample{now.UnixMilli(), counts})
		for w.samples[0].atMs < now.Add(-retention).UnixMilli() {
			w.samples = w.samples[1:]
		}
		return err != nil || now.Sub(w.askedAt) > retention
	})
	h.sampling = len(h.watched) > 0
	return h.sampling
}

func (a *attachment) keepHistory() {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for more := true; more; {
		select {
		case <-a.ctx.Done():
			return
		case now := <-ticker.C:
			a.inUse.RLock()
			more = a.broker != nil && a.history.sample(a.ctx, a.broker, now)
			a.inUse.RUnlock()
		}
	}
}

// A span is how far back a request wants samples, and how far apart.
type span struct{ ageMs, stepMs int64 }

// span ignores what is not a pair of positive numbers, as RabbitMQ does.
func (r *request) span(prefix string) (_ span, ok bool) {
	age, _ := strconv.ParseInt(r.query.Get(prefix+"_age"), 10, 32)
	step, _ := strconv.ParseInt(r.query.Get(prefix+"_incr"), 10, 32)
	return span{age * 1000, step * 1000}, age > 0 && step > 0
}

// pick returns the last sample before each multiple of the step, newest first and
// with that time. If the history is younger than any, it returns its last.
func (s span) pick(samples []sample, nowMs int64) (picked []sample) {
	newest := nowMs / s.stepMs * s.stepMs
	for at := newest; at >= newest-s.ageMs && at >= samples[0].atMs; at -= s.stepMs {
		after := sort.Search(len(samples), func(i int) bool { return samples[i].atMs > at })
		picked = append(picked, sample{at, samples[after-1].counts})
	}
	if picked == nil {
		return samples[len(samples)-1:]
	}
	return picked
}

// samples returns the fields that give an item's history, if the request asks for that.
func (gs gauges[T]) samples(r *request, item T, about subject, read reading) shape[T] {
	fields, now, a := make(shape[T]), time.Now(), r.attachment
	for _, g := range gs.groups {
		wanted, ok := r.span(g.sampledBy)
		if !ok {
			continue
		}
		all, start := a.history.ask(about, read, now, &gs.stats(item).Counts)
		if start {
			r.server.serving.Go(a.keepHistory)
		}
		if gs.shown(item, &g) == nil {
			continue
		}
		picked := wanted.pick(all, now.UnixMilli())
		for name, f := range g.figures {
			for key, value := range f.details(picked) {
				fields[fmt.Sprintf("%s%s_details.%s", g.prefix, name, key)] = always[T](value)
			}
		}
	}
	return fields
}

func (f figure) details(picked []sample) dict {
	list, sum := make([]dict, len(picked)), 0.0
	for i := range picked {
		count := f.count(&picked[i].counts)
		list[i], sum = dict{"sample": count, "timestamp": picked[i].atMs}, sum+float64(count)
	}
	newest, oldest := &picked[0], &picked[len(picked)-1]
	gain := float64(f.count(&newest.counts) - f.count(&oldest.counts))
	return dict{
		"samples": list, "avg": floatForm(sum / float64(len(picked))),
		"avg_rate": floatForm(gain * 1000 / float64(max(newest.atMs-oldest.atMs, 1))),
	}
}
