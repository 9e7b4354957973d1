package meta

// Policy gives settings to the queues and exchanges whose names match a pattern.
type Policy struct {
	VHost, Name      string
	Operator         bool // operator policies have names of their own
	Pattern, ApplyTo string
	Priority         int64
	Definition       []byte // opaque
}

// Limit is a named number that belongs to a virtual host or to a user.
type Limit struct {
	Holder, Name string
	Value        int64
}

// PutPolicy stores a policy, in place of any of the same kind and name in its virtual host.
func PutPolicy(p Policy) Change {
	return Change{}.then(`
		INSERT OR REPLACE INTO policies (vhost, operator, name, pattern, apply_to, priority, definition)
		VALUES (?, ?, ?, ?, ?, ?, ?)`,
		blob(p.VHost), p.Operator, blob(p.Name), blob(p.Pattern), p.ApplyTo, p.Priority, blob(p.Definition))
}

// DeletePolicy removes a policy or an operator policy.
func DeletePolicy(vhost, name string, operator bool) Change {
	return Change{}.then(`DELETE FROM policies WHERE vhost = ? AND operator = ? AND name = ?`, blob(vhost), operator, blob(name))
}

// PutVHostLimit stores a virtual host's limit, in place of any of the same name.
func PutVHostLimit(l Limit) Change {
	return Change{}.then(`INSERT OR REPLACE INTO vhost_limits (vhost, name, value) VALUES (?, ?, ?)`, blob(l.Holder), l.Name, l.Value)
}

// DeleteVHostLimit removes a virtual host's limit.
func DeleteVHostLimit(vhost, name string) Change {
	return Change{}.then(`DELETE FROM vhost_limits WHERE vhost = ? AND name = ?`, blob(vhost), name)
}

// PutUserLimit stores a user's limit, in place of any of the same name.
func PutUserLimit(l Limit) Change {
	return Change{}.then(`INSERT OR REPLACE INTO user_limits (user, name, value) VALUES (?, ?, ?)`, blob(l.Holder), l.Name, l.Value)
}

// DeleteUserLimit removes a user's limit.
func DeleteUserLimit(user, name string) Change {
	return Change{}.then(`DELETE FROM user_limits WHERE user = ? AND name = ?`, blob(user), name)
}

func (t *Topology) loadPolicies(c *conn) error {
	var p Policy
	return c.queryEach(`
		SELECT vhost, operator, name, pattern, apply_to, priority, definition FROM policies
		ORDER BY vhost, operator, name`,
		[]any{&p.VHost, &p.Operator, &p.Name, &p.Pattern, &p.ApplyTo, &p.Priority, &p.Definition},
		func() { t.Policies = append(t.Policies, p) })
}

func (t *Topology) loadLimits(c *conn) error {
	var l Limit
	row := []any{&l.Holder, &l.Name, &l.Value}
	if err := c.queryEach(`SELECT vhost, name, value FROM vhost_limits ORDER BY vhost, name`, row,
		func() { t.VHostLimits = append(t.VHostLimits, l) }); err != nil {
		return err
	}
	return c.queryEach(`SELECT user, name, value FROM user_limits ORDER BY user, name`, row,
		func() { t.UserLimits = append(t.UserLimits, l) })
}
