package meta

// load reads the whole database.
func load(c *conn) (*Topology, error) {
	t := new(Topology)
	for _, part := range t.parts() {
		if err := part(c); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// parts load one kind of row each.
func (t *Topology) parts() []func(*conn) error {
	return []func(*conn) error{
		t.loadCounters, t.loadVHosts, t.loadUsers, t.loadPermissions, t.loadTopicPermissions, t.loadLimits, t.loadPolicies,
		t.loadExchanges, t.loadQueues, t.loadBindings, t.loadExchangeBindings, t.loadTombstones,
	}
}

func (t *Topology) loadCounters(c *conn) error {
	return c.queryRow(`SELECT current, ifnull((SELECT seq FROM sqlite_sequence WHERE name = 'queues'), 0) FROM epoch`,
		&t.Epoch, &t.LastQueueID)
}

func (t *Topology) loadVHosts(c *conn) error {
	var v VHost
	return c.queryEach(`SELECT name, description, tags, default_queue_type FROM vhosts ORDER BY name`,
		[]any{&v.Name, &v.Description, &v.Tags, &v.DefaultQueueType},
		func() { t.VHosts = append(t.VHosts, v) })
}

func (t *Topology) loadUsers(c *conn) error {
	var (
		u   User
		tag *string // nil in the one row of a user with no tags
	)
	return c.queryEach(`
		SELECT name, password_hash, tag FROM users LEFT JOIN user_tags ON user = name
		ORDER BY name, position`,
		[]any{&u.Name, &u.PasswordHash, &tag},
		func() {
			if len(t.Users) == 0 || t.Users[len(t.Users)-1].Name != u.Name {
				t.Users = append(t.Users, u)
			}
			if last := &t.Users[len(t.Users)-1]; tag != nil {
				last.Tags = append(last.Tags, *tag)
			}
		})
}

func (t *Topology) loadPermissions(c *conn) error {
	var p Permission
	return c.queryEach(`SELECT user, vhost, configure, write, read FROM permissions ORDER BY user, vhost`,
		[]any{&p.User, &p.VHost, &p.Configure, &p.Write, &p.Read},
		func() { t.Permissions = append(t.Permissions, p) })
}

func (t *Topology) loadTopicPermissions(c *conn) error {
	var p TopicPermission
	return c.queryEach(`SELECT user, vhost, exchange, write, read FROM topic_permissions ORDER BY user, vhost, exchange`,
		[]any{&p.User, &p.VHost, &p.Exchange, &p.Write, &p.Read},
		func() { t.TopicPermissions = append(t.TopicPermissions, p) })
}

func (t *Topology) loadExchanges(c *conn) error {
	var e Exchange
	return c.queryEach(`
		SELECT vhost, name, type, auto_delete, internal, nullif(arguments, x'') FROM exchanges
		ORDER BY vhost, name`,
		[]any{&e.VHost, &e.Name, &e.Type, &e.AutoDelete, &e.Internal, &e.Arguments},
		func() { t.Exchanges = append(t.Exchanges, e) })
}

func (t *Topology) loadQueues(c *conn) error {
	var q Queue
	return c.queryEach(`SELECT id, vhost, name, auto_delete, nullif(arguments, x'') FROM queues ORDER BY id`,
		[]any{&q.ID, &q.VHost, &q.Name, &q.AutoDelete, &q.Arguments},
		func() { t.Queues = append(t.Queues, q) })
}

func (t *Topology) loadBindings(c *conn) error {
	var b Binding
	return c.queryEach(`
		SELECT queue_id, vhost, source, key, nullif(arguments, x'') FROM queue_bindings
		ORDER BY queue_id, vhost, source, key, arguments`,
		[]any{&b.QueueID, &b.VHost, &b.Source, &b.Key, &b.Arguments},
		func() { t.Bindings = append(t.Bindings, b) })
}

func (t *Topology) loadExchangeBindings(c *conn) error {
	var b ExchangeBinding
	return c.queryEach(`
		SELECT vhost, source, destination, key, nullif(arguments, x'') FROM exchange_bindings
		ORDER BY vhost, source, destination, key, arguments`,
		[]any{&b.VHost, &b.Source, &b.Destination, &b.Key, &b.Arguments},
		func() { t.ExchangeBindings = append(t.ExchangeBindings, b) })
}

func (t *Topology) loadTombstones(c *conn) error {
	var id uint64
	return c.queryEach(`SELECT queue_id FROM queue_tombstones ORDER BY queue_id`,
		[]any{&id},
		func() { t.Tombstones = append(t.Tombstones, id) })
}
