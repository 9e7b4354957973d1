package journal

import (
	"cmp"
	"slices"
	"sort"
)

// A batch is entries on their way to the disk, in pieces that lanes have filled. The
// journal's lock guards it until it is closed, and then it is the writer's.
type batch struct {
	data     []byte // starts with room for the header
	gaps     []gap
	lanes    []*Lane
	messages int // in the pieces that have been recalled
}

// A gap is room that a lane has left unused.
type gap struct {
	span
	shift int // its size and that of all before it
}

// recall takes back a lane's piece, if it has one.
func (b *batch) recall(l *Lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch used, end := len(l.piece), cap(l.piece); {
	case l.piece == nil:
		return
	case end == len(b.data):
		b.data = b.data[:used]
	case used < end:
		b.gaps = append(b.gaps, gap{span: span{used, end}})
	}
	l.filledBytes, l.piece = l.filledBytes+len(l.piece)-l.start, nil
	b.messages, l.messages = b.messages+l.messages, 0
}

// countMessages is for the open batch, which may be nil.
func (b *batch) countMessages() int {
	if b == nil {
		return 0
	}
	count := b.messages
	for _, l := range b.lanes {
		l.mu.Lock()
		count += l.messages
		l.mu.Unlock()
	}
	return count
}

func (b *batch) close() {
	for _, l := range slices.Backward(b.lanes) {
		b.recall(l)
	}
	clear(b.lanes)
	b.lanes = b.lanes[:0]
}

// closeGaps moves the entries together. With one lane there is nothing to move.
func (b *batch) closeGaps() {
	slices.SortFunc(b.gaps, func(x, y gap) int { return cmp.Compare(x.start, y.start) })
	shift := 0
	for i := range b.gaps {
		g, end := &b.gaps[i], len(b.data)
		if i+1 < len(b.gaps) {
			end = b.gaps[i+1].start
		}
		shift += g.end - g.start
		g.shift = shift
		moved := b.data[g.end-shift : end-shift]
		copy(moved, b.data[g.end:end])
		moveRepeats(moved, b.gaps[:i+1])
	}
	b.data, b.gaps = b.data[:len(b.data)-shift], b.gaps[:0]
}

// moveRepeats points repeats at where their messages are without the gaps.
func moveRepeats(entries []byte, gaps []gap) {
	for ; len(entries) > 0; entries = entries[entrySize(entries):] {
		if entries[0] != kindRepeat {
			continue
		}
		offset := int(le.Uint32(entries[entryHeaderSize:]))
		if n := sort.Search(len(gaps), func(i int) bool { return gaps[i].start > batchHeaderSize+offset }); n > 0 {
			le.PutUint32(entries[entryHeaderSize:], uint32(offset-gaps[n-1].shift))
		}
	}
}
