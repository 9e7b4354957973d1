package segment

import (
	"slices"
)

// A barrier keeps the messages from seq on back until a journal batch is synced.
type barrier struct{ seq, batch uint64 }

func (l *Log) addBarrier(seq, batch uint64) {
	if n := len(l.barriers); n == 0 || l.barriers[n-1].batch != batch {
		l.liftBarriers()
		l.barriers = append(l.barriers, barrier{seq, batch})
	}
}

func (l *Log) liftBarriers() {
	synced := l.store.Synced()
	l.barriers = slices.DeleteFunc(l.barriers, func(b barrier) bool { return b.batch <= synced })
}

func (l *Log) barred(seq uint64) bool {
	if seq >= l.barriers[0].seq {
		l.liftBarriers()
	}
	return len(l.barriers) > 0 && seq >= l.barriers[0].seq
}

// Barrier is the journal batch that the log waits for, after Unsynced.
func (l *Log) Barrier() uint64 { return l.barriers[0].batch }
