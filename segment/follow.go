package segment

// Follow makes the log's next sequence number at least another log's, under the
// same lock. If each of two follows the other before it appends, their numbers
// say which of two messages is the older.
func (l *Log) Follow(other *Log) { l.next = max(l.next, other.next) }
