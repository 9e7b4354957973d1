package broker

import (
	"hash/maphash"
	"slices"
)

// A receiptList finds the oldest of a channel's outstanding deliveries that has a
// queue and a message id. Acks mostly come in order, and need one comparison. Only
// one that does not has entries hashed, each once between compactions.
type receiptList struct {
	entries []receipt // oldest first; a settled one is a hole, until half are holes
	ids     []byte
	start   int // the first that is not a hole
	count   int

	chains  map[uint64]chain // by hash, of the entries before indexed
	indexed int
}

type receipt struct {
	queue *string // nil for a hole
	tag   uint64
	at    int // of its id
	next  int // in its chain
	size  uint8
}

// A chain is the entries that have one hash, oldest first.
type chain struct{ first, last int }

// About what an entry takes, and its place in the map.
const receiptBytes, chainBytes = 40, 48

// bytes goes by capacity, which seldom changes.
func (l *receiptList) bytes() int {
	if l.chains == nil {
		return cap(l.entries)*receiptBytes + cap(l.ids)
	}
	return cap(l.entries)*(receiptBytes+chainBytes) + cap(l.ids)
}

// receiptSeed keeps publishers from choosing ids that collide.
var receiptSeed = maphash.MakeSeed()

func (l *receiptList) add(queue *string, id []byte, tag uint64) {
	l.entries = append(l.entries, receipt{queue: queue, tag: tag, at: len(l.ids), size: uint8(len(id))})
	l.ids = append(l.ids, id...)
	l.count++
}

func (l *receiptList) id(i int) []byte {
	e := &l.entries[i]
	return l.ids[e.at : e.at+int(e.size)]
}

func (l *receiptList) is(i int, queue, id []byte) bool {
	return string(l.id(i)) == string(id) && *l.entries[i].queue == string(queue)
}

func receiptHash(queueHash uint64, id []byte) uint64 {
	return 3*queueHash + maphash.Bytes(receiptSeed, id)
}

func (l *receiptList) hash(i int) uint64 {
	return receiptHash(maphash.String(receiptSeed, *l.entries[i].queue), l.id(i))
}

func (l *receiptList) find(queue, id []byte) (int, bool) {
	if l.count == 0 || l.is(l.start, queue, id) {
		return l.start, l.count > 0
	}
	if c, ok := l.chains[receiptHash(maphash.Bytes(receiptSeed, queue), id)]; ok {
		for i := c.first; ; i = l.entries[i].next {
			if l.is(i, queue, id) {
				return i, true
			} else if i == c.last {
				break
			}
		}
	}
	for ; l.indexed < len(l.entries); l.indexed++ {
		if i := l.indexed; l.entries[i].queue == nil {
			continue
		} else if l.is(i, queue, id) {
			return i, true
		}
		l.link(l.indexed)
	}
	return 0, false
}

func (l *receiptList) link(i int) {
	if l.chains == nil {
		l.chains = make(map[uint64]chain)
	}
	hash := l.hash(i)
	c, ok := l.chains[hash]
	if ok {
		l.entries[c.last].next = i
	} else {
		c.first = i
	}
	l.chains[hash] = chain{c.first, i}
}

// unlink finds an entry first in its chain, unless two keys have one hash.
func (l *receiptList) unlink(i int) {
	hash := l.hash(i)
	c := l.chains[hash]
	switch c.first {
	case c.last:
		delete(l.chains, hash)
		return
	case i:
		c.first = l.entries[i].next
	default:
		before := c.first
		for l.entries[before].next != i {
			before = l.entries[before].next
		}
		if l.entries[before].next = l.entries[i].next; c.last == i {
			c.last = before
		}
	}
	l.chains[hash] = c
}

// take removes the oldest such delivery and, with multiple, all before it. It returns its tag.
func (l *receiptList) take(queue, id []byte, multiple bool) (tag uint64, ok bool) {
	last, ok := l.find(queue, id)
	if !ok {
		return 0, false
	}
	i := last
	if tag = l.entries[last].tag; multiple {
		i = l.start
	}
	for ; i <= last; i++ {
		if l.entries[i].queue != nil {
			if i < l.indexed {
				l.unlink(i)
			}
			l.entries[i].queue = nil
			l.count--
		}
	}
	l.tidy()
	return tag, true
}

func (l *receiptList) tidy() {
	for l.start < len(l.entries) && l.entries[l.start].queue == nil {
		l.start++
	}
	switch {
	case l.count == 0 && cap(l.entries) > maxIdleUnacked:
		*l = receiptList{}
	case l.count*2 < len(l.entries):
		l.compact()
	}
}

func (l *receiptList) compact() {
	for i := l.start; i < l.indexed; i++ {
		if l.entries[i].queue != nil {
			delete(l.chains, l.hash(i)) // clear would take as long as the map was ever large
		}
	}
	if l.start+l.count == len(l.entries) {
		l.dropFront()
	} else {
		l.dropHoles()
	}
	l.start, l.indexed = 0, 0
	if l.count*8 < cap(l.entries) && cap(l.entries) > 8*maxIdleUnacked {
		l.entries, l.ids, l.chains = slices.Clone(l.entries), slices.Clone(l.ids), nil
	}
}

// dropFront is dropHoles for when all are before start, as after acks in order.
func (l *receiptList) dropFront() {
	dropped := len(l.ids)
	if l.count > 0 {
		dropped = l.entries[l.start].at
	}
	l.entries, l.ids = slices.Delete(l.entries, 0, l.start), l.ids[:copy(l.ids, l.ids[dropped:])]
	for i := range l.entries {
		l.entries[i].at -= dropped
	}
}

func (l *receiptList) dropHoles() {
	l.entries = slices.DeleteFunc(l.entries, func(e receipt) bool { return e.queue == nil })
	size := 0
	for i := range l.entries {
		n := copy(l.ids[size:], l.id(i))
		l.entries[i].at, size = size, size+n
	}
	l.ids = l.ids[:size]
}
