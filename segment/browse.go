package segment

// Browse adds the first ready message from a sequence number on to a batch, and
// leaves it ready. Its results are those of Take, but for Unsynced.
func (l *Log) Browse(from uint64, into *Batch) Status {
	for {
		seq, page := l.held.returnedFrom(from)
		var r record
		var status Status
		if page != nil {
			r, status = l.find(seq, &into.copies)
		} else if r, status = l.findFrom(max(from, l.cursor.seq), &into.copies); status == Taken {
			seq = r.seq()
		}
		if status == Taken {
			status = l.emit(&l.again, r, into)
		}
		if status == Taken {
			into.Last().Redelivered = seq < l.deliveredBelow || page != nil && page.delivered&pageBit(seq) != 0
		}
		if status != unreadable {
			return status
		}
		from = seq + 1
	}
}

// HasReturnedFrom reports whether Browse would find a message that has been returned.
func (l *Log) HasReturnedFrom(from uint64) bool {
	_, page := l.held.returnedFrom(from)
	return page != nil
}
