package meta

// Change is one edit of the stored topology, for [DB.Submit]. It holds its own
// copy of the values that it was made from. The zero Change does nothing.
//
// Deleting what is not stored is not an error.
type Change struct {
	statements []statement
}

type statement struct {
	query string
	args  []any
}

func (c Change) then(query string, args ...any) Change {
	return Change{append(c.statements, statement{query, args})}
}

// blob copies v. The result is never nil, which would be stored as NULL.
func blob[T string | []byte](v T) []byte { return append([]byte{}, v...) }

// PutExchange stores an exchange, in place of any of the same name in its
// virtual host. Bindings from that name stay.
func PutExchange(e Exchange) Change {
	return Change{}.then(`
		INSERT OR REPLACE INTO exchanges (vhost, name, type, auto_delete, internal, arguments)
		VALUES (?, ?, ?, ?, ?, ?)`,
		blob(e.VHost), blob(e.Name), e.Type, e.AutoDelete, e.Internal, blob(e.Arguments))
}

// DeleteExchange removes an exchange, and the bindings from it and to it.
func DeleteExchange(vhost, name string) Change {
	return Change{}.
		then(`DELETE FROM queue_bindings WHERE vhost = ? AND source = ?`, blob(vhost), blob(name)).
		then(`DELETE FROM exchange_bindings WHERE vhost = ? AND source = ?`, blob(vhost), blob(name)).
		then(`DELETE FROM exchange_bindings INDEXED BY exchange_bindings_by_destination
			WHERE vhost = ? AND destination = ?`, blob(vhost), blob(name)).
		then(`DELETE FROM exchanges WHERE vhost = ? AND name = ?`, blob(vhost), blob(name))
}

// PutQueue stores a new queue. The caller keeps names unique, and picks an id
// above [Topology.LastQueueID] and below 1<<63 that it has not used before.
// The commit fails if a stored queue has that id.
func PutQueue(q Queue) Change {
	return Change{}.then(`INSERT INTO queues (id, vhost, name, auto_delete, arguments) VALUES (?, ?, ?, ?, ?)`,
		q.ID, blob(q.VHost), blob(q.Name), q.AutoDelete, blob(q.Arguments))
}

// DeleteQueue replaces a stored queue with a tombstone, and removes its
// bindings.
func DeleteQueue(id uint64) Change {
	return Change{}.
		then(`INSERT OR IGNORE INTO queue_tombstones (queue_id) SELECT id FROM queues WHERE id = ?`, id).
		then(`DELETE FROM queue_bindings WHERE queue_id = ?`, id).
		then(`DELETE FROM queues WHERE id = ?`, id)
}

// ClearTombstone forgets a deleted queue, once its files are gone.
func ClearTombstone(id uint64) Change {
	return Change{}.then(`DELETE FROM queue_tombstones WHERE queue_id = ?`, id)
}

// PutBinding stores a binding. It does nothing if the binding is already
// stored or its queue is not, so no binding outlives its queue.
func PutBinding(b Binding) Change {
	return Change{}.then(`
		INSERT OR IGNORE INTO queue_bindings (queue_id, vhost, source, key, arguments)
		SELECT id, ?, ?, ?, ? FROM queues WHERE id = ?`,
		blob(b.VHost), blob(b.Source), blob(b.Key), blob(b.Arguments), b.QueueID)
}

// DeleteBinding removes a binding.
func DeleteBinding(b Binding) Change {
	return Change{}.then(`
		DELETE FROM queue_bindings
		WHERE queue_id = ? AND vhost = ? AND source = ? AND key = ? AND arguments = ?`,
		b.QueueID, blob(b.VHost), blob(b.Source), blob(b.Key), blob(b.Arguments))
}

// PutExchangeBinding stores a binding between exchanges, unless it is stored already.
func PutExchangeBinding(b ExchangeBinding) Change {
	return Change{}.then(`
		INSERT OR IGNORE INTO exchange_bindings (vhost, source, destination, key, arguments)
		VALUES (?, ?, ?, ?, ?)`,
		blob(b.VHost), blob(b.Source), blob(b.Destination), blob(b.Key), blob(b.Arguments))
}

// DeleteExchangeBinding removes a binding between exchanges.
func DeleteExchangeBinding(b ExchangeBinding) Change {
	return Change{}.then(`
		DELETE FROM exchange_bindings
		WHERE vhost = ? AND source = ? AND destination = ? AND key = ? AND arguments = ?`,
		blob(b.VHost), blob(b.Source), blob(b.Destination), blob(b.Key), blob(b.Arguments))
}
