package meta

import "fmt"

// Read returns what the database at path holds, without changing it. If that is
// damaged, the error is [ErrDamaged] or [ErrForeign], and the topology has the rows
// that could be read nonetheless.
func Read(path string) (*Topology, error) {
	t := new(Topology)
	path, err := resolve(path)
	if err != nil {
		return t, err
	}
	version, verdict := inspect(path)
	if version == 0 && verdict == nil {
		verdict = fmt.Errorf("%w: it is missing or empty", ErrDamaged)
	}
	if c, _ := connectReadOnly(path); c != nil { // otherwise the verdict has the reason
		for _, part := range t.parts() {
			if err := part(c); err != nil && verdict == nil {
				verdict = fmt.Errorf("%w: %w", ErrDamaged, err)
			}
		}
		_ = c.close() // it has written nothing
	}
	return t, verdict
}

// Changes returns the changes that make an empty database hold the topology.
func (t *Topology) Changes() (all []Change) {
	all = appendEach(all, t.VHosts, PutVHost)
	all = appendEach(all, t.Users, PutUser)
	all = appendEach(all, t.Permissions, PutPermission)
	all = appendEach(all, t.TopicPermissions, PutTopicPermission)
	all = appendEach(all, t.VHostLimits, PutVHostLimit)
	all = appendEach(all, t.UserLimits, PutUserLimit)
	all = appendEach(all, t.Policies, PutPolicy)
	all = appendEach(all, t.Exchanges, PutExchange)
	all = appendEach(all, t.Queues, PutQueue)
	all = appendEach(all, t.Bindings, PutBinding)
	all = appendEach(all, t.ExchangeBindings, PutExchangeBinding)
	return appendEach(all, t.Tombstones, func(id uint64) Change {
		return Change{}.then(`INSERT INTO queue_tombstones (queue_id) VALUES (?)`, id)
	})
}

func appendEach[Row any](changes []Change, rows []Row, put func(Row) Change) []Change {
	for _, row := range rows {
		changes = append(changes, put(row))
	}
	return changes
}

// Copy writes the database, with all that has been submitted, to a new file, and
// then calls also. No commit comes between the two. The file is not synced.
func (db *DB) Copy(path string, also func() error) error {
	result := make(chan error)
	db.Submit(func(err error) {
		if err == nil {
			err = createPrivate(path)
		}
		if err == nil {
			err = db.conn.exec("VACUUM INTO ?", path)
		}
		if err == nil {
			err = also()
		}
		result <- err
	})
	return <-result
}
