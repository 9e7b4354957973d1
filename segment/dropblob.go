package segment

// DropBlob undoes WriteBlob for a message that will not be appended after all.
func (l *Log) DropBlob(m *Message) {
	if l.NeedsBlob(m) {
		l.deadBlobs = append(l.deadBlobs, m.blob)
	}
}
