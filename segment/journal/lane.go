package journal

import "sync"

// A lane's piece has room for as much again as the lane has put in the batch, within
// these bounds. So idle room stays small, and a busy lane comes back seldom.
const (
	minPieceBytes = 4 << 10
	maxPieceBytes = 256 << 10
)

// A Lane lets a goroutine add entries without the journal's lock, by filling a piece
// of the open batch that is set aside for it. Its own lock is contended only when the
// batch is closed, or if goroutines share it. The zero value is ready.
//
// Lanes are not ordered within a batch, but an entry that is added after another
// is never in an earlier batch.
type Lane struct {
	mu sync.Mutex // taken inside the journal's
	// piece runs from the start of the batch to the lane's last entry, and its capacity
	// to the end of the lane's room. It and batch are replaced under both locks.
	piece    []byte
	batch    uint64
	messages int // in the piece

	start, filledBytes int // of this piece, and of its earlier ones in the batch; under the journal's lock
}

// AddMessage records that a log holds m under seq, and returns the batch that
// must be synced for that to be safe.
func (j *Journal) AddMessage(via *Lane, log, seq uint64, m *Message) uint64 {
	via.mu.Lock()
	if via.follows(m) {
		j.makeRoom(via, repeatSize)
	}
	if via.follows(m) && via.hasRoom(repeatSize) {
		via.piece = le.AppendUint32(appendEntryHeader(via.piece, kindRepeat, log, seq), m.offset)
	} else {
		j.makeRoom(via, messageHeaderSize+len(m.Envelope)+len(m.Body))
		m.batch, m.offset = via.batch, uint32(len(via.piece)-batchHeaderSize)
		via.piece = appendMessage(via.piece, log, seq, m)
	}
	via.messages++
	via.mu.Unlock()
	return m.batch
}

// AddSettled records that a log's messages in the ranges are gone for good, and
// returns the last batch that it used. Those below the log's head are recorded as
// one range from 0, which says where the head is even if the checkpoint is lost.
func (j *Journal) AddSettled(via *Lane, log uint64, ranges []Range, head uint64) uint64 {
	via.mu.Lock()
	defer via.mu.Unlock()
	told := false
	for _, r := range ranges {
		if r.Last < head {
			if told {
				continue
			}
			r, told = Range{0, head - 1}, true
		}
		j.makeRoom(via, settledSize)
		via.piece = le.AppendUint64(appendEntryHeader(via.piece, kindSettled, log, r.First), r.Last)
	}
	return via.batch
}

// AddCount records how often a log's message has been delivered, and returns its batch.
func (j *Journal) AddCount(via *Lane, log, seq uint64, count uint32) uint64 {
	via.mu.Lock()
	defer via.mu.Unlock()
	j.makeRoom(via, countedSize)
	via.piece = le.AppendUint32(appendEntryHeader(via.piece, kindCounted, log, seq), count)
	return via.batch
}

// follows reports whether the lane's next entry comes after m in the same batch.
func (l *Lane) follows(m *Message) bool {
	return m.batch == l.batch && batchHeaderSize+int(m.offset) < len(l.piece)
}

func (l *Lane) hasRoom(size int) bool { return cap(l.piece)-len(l.piece) >= size }

// makeRoom may let go of the lane's lock meanwhile.
func (j *Journal) makeRoom(l *Lane, size int) {
	if !l.hasRoom(size) {
		j.allot(l, size)
	}
}

// allot replaces a locked lane's piece with one that has room for size bytes.
func (j *Journal) allot(l *Lane, size int) {
	if size > batchBytes-batchHeaderSize {
		panic("journal: entry is larger than a batch")
	}
	l.mu.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.open != nil {
		j.open.recall(l)
	}
	b := j.batchWithRoom(size)
	l.mu.Lock()
	if l.batch != j.index {
		l.batch, l.filledBytes, b.lanes = j.index, 0, append(b.lanes, l)
	}
	l.start = len(b.data)
	end := min(l.start+size+min(max(l.filledBytes, minPieceBytes), maxPieceBytes), batchBytes)
	l.piece, b.data = b.data[:l.start:end], b.data[:end]
}
