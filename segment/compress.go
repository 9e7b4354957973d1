package segment

import (
	"log/slog"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

const (
	// A segment is cold if this many are between it and its log's cursor, and the
	// cursor would take coldPasses of the worker's to reach it.
	warmSegments = 1
	coldPasses   = 30
	// maxCompressionTime is spent between two passes, if that much is to spare.
	maxCompressionTime = passInterval * 3 / 4
)

// A compression is the worker's state for packing cold segments.
type compression struct {
	due             []coldSegment // the last is next
	allowance       time.Duration
	spent           time.Duration // of the allowance
	lookedAt        time.Time
	cpuAt           time.Duration
	sampler, packer *packer // made on first use
}

type coldSegment struct {
	log *Log
	seg *segment
}

// reset allows what the process has left, of three quarters of its CPUs, since the
// last time.
func (c *compression) reset(cpus int) {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only for a bad argument
	now, cpu := time.Now(), time.Duration(usage.Utime.Nano()+usage.Stime.Nano())
	spare := time.Duration(cpus)*min(now.Sub(c.lookedAt), 2*passInterval)*3/4 - max(cpu-c.cpuAt-c.spent, 0)
	if len(c.due) == 0 && c.spent == 0 {
		c.sampler, c.packer = nil, nil // an idle broker has no use for their tables
	}
	c.due, c.allowance, c.spent, c.lookedAt, c.cpuAt = nil, min(spare, maxCompressionTime), 0, now, cpu
}

// noteCold adds a log's cold segments to those that are due, given its cursor and
// how far that has moved since the last pass.
func (c *compression) noteCold(l *Log, cursor, moved uint64) {
	reach := cursor + min(moved, 1<<epochShift)*coldPasses
	ahead := 0
	for _, seg := range l.segments {
		if seg.first <= cursor {
			continue
		}
		if ahead++; ahead > warmSegments && seg.first > reach && seg.index == nil && !seg.packed && !seg.dense {
			c.due = append(c.due, coldSegment{l, seg})
		}
	}
}

// compressNext packs one cold segment, if time is left for that.
func (s *Store) compressNext() error {
	c := &s.compression
	if len(c.due) == 0 || c.spent >= c.allowance {
		return nil
	}
	start, next := time.Now(), c.due[len(c.due)-1]
	c.due = c.due[:len(c.due)-1]
	err := next.log.compress(next.seg)
	c.spent += time.Since(start)
	s.kick()
	return err
}

// emptyPacker readies the packer that is kept in a place.
func (s *Store) emptyPacker(kept **packer, level zstd.EncoderLevel) *packer {
	if *kept == nil {
		*kept = &packer{encoder: newEncoder(level), limitBytes: min(maxBlockBytes, s.cfg.SegmentBytes/4)}
	}
	p := *kept
	p.records, p.count = p.records[:0], 0
	return p
}

func worthPacking(packedBytes, rawBytes int) bool { return packedBytes*3 <= rawBytes*2 }

// compress replaces a segment by a packed one, or notes that this would not pay.
func (l *Log) compress(seg *segment) error {
	l.mu.Lock()
	lv, gone := liveness{cursor: l.cursor.seq}, seg.dropped
	l.mu.Unlock()
	if gone || seg.first <= lv.cursor {
		return nil
	}
	start, s := time.Now(), l.store
	promising, err := l.sample(seg, s.emptyPacker(&s.compression.sampler, zstd.SpeedFastest))
	if seg.dense = !promising; err != nil || seg.dense {
		return err
	}
	w := l.newWriter()
	w.packer = s.emptyPacker(&s.compression.packer, zstd.SpeedBetterCompression) // its longer matches unpack faster
	run := []*segment{seg}
	if err := w.copyLive(run, &lv); err != nil {
		return w.giveUp(err)
	}
	if seg.dense = !worthPacking(w.bytes, seg.size); seg.dense {
		return w.discard()
	}
	w.report(slog.LevelDebug, "segment compression", run, start, func(done *Work) *Copies { return &done.Compression })
	i := slices.Index(l.segments, seg)
	l.store.discard(l, l.replaceSegments(slices.Concat(l.segments[:i], w.segments, l.segments[i+1:]), false))
	return nil
}

// sample packs one block from the middle of a segment, and reports whether that paid.
func (l *Log) sample(seg *segment, p *packer) (bool, error) {
	middle := seg.first + (seg.last-seg.first)/2
	v, err := l.openView(seg.place, nil)
	if err != nil {
		return false, err
	}
	defer v.buf.Release()
	guard(func() {
		for r, end := v.next(v.index.before(middle)); r != nil && p.fits(r); r, end = v.next(end) {
			p.add(r)
		}
	})
	rawBytes := len(p.records)
	return worthPacking(len(p.appendBlock(l.store.scratch[:0])), rawBytes), nil
}
