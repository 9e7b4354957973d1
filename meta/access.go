package meta

// PutVHost stores a virtual host, in place of any of the same name. What is in
// it stays.
func PutVHost(v VHost) Change {
	return Change{}.then(`INSERT OR REPLACE INTO vhosts (name, description, tags, default_queue_type) VALUES (?, ?, ?, ?)`,
		blob(v.Name), blob(v.Description), blob(v.Tags), v.DefaultQueueType)
}

// DeleteVHost removes a virtual host and all that is in it. Its queues are
// replaced with tombstones. This is rare enough to scan tables for.
func DeleteVHost(name string) Change {
	vhost := blob(name)
	c := Change{}.then(`INSERT OR IGNORE INTO queue_tombstones (queue_id) SELECT id FROM queues WHERE vhost = ?`, vhost)
	for _, table := range []string{
		"queue_bindings", "exchange_bindings", "queues", "exchanges", "permissions", "topic_permissions", "policies", "vhost_limits",
	} {
		c = c.then(`DELETE FROM `+table+` WHERE vhost = ?`, vhost)
	}
	return c.then(`DELETE FROM vhosts WHERE name = ?`, vhost)
}

// PutUser stores a user, in place of any of the same name. Its permissions stay.
func PutUser(u User) Change {
	name := blob(u.Name)
	c := Change{}.
		then(`INSERT OR REPLACE INTO users (name, password_hash) VALUES (?, ?)`, name, u.PasswordHash).
		then(`DELETE FROM user_tags WHERE user = ?`, name)
	for i, tag := range u.Tags {
		c = c.then(`INSERT INTO user_tags (user, position, tag) VALUES (?, ?, ?)`, name, i, blob(tag))
	}
	return c
}

// DeleteUser removes a user, with its permissions and limits.
func DeleteUser(name string) Change {
	var c Change
	for _, table := range []string{"user_tags", "user_limits", "permissions", "topic_permissions"} {
		c = c.then(`DELETE FROM `+table+` WHERE user = ?`, blob(name))
	}
	return c.then(`DELETE FROM users WHERE name = ?`, blob(name))
}

// PutPermission stores a user's permission in a virtual host, in place of any other.
func PutPermission(p Permission) Change {
	return Change{}.then(`INSERT OR REPLACE INTO permissions (user, vhost, configure, write, read) VALUES (?, ?, ?, ?, ?)`,
		blob(p.User), blob(p.VHost), blob(p.Configure), blob(p.Write), blob(p.Read))
}

// DeletePermission removes a user's permission in a virtual host. Its topic
// permissions stay.
func DeletePermission(user, vhost string) Change {
	return Change{}.then(`DELETE FROM permissions WHERE user = ? AND vhost = ?`, blob(user), blob(vhost))
}

// PutTopicPermission stores a user's permission for an exchange, in place of any other.
func PutTopicPermission(p TopicPermission) Change {
	return Change{}.then(`INSERT OR REPLACE INTO topic_permissions (user, vhost, exchange, write, read) VALUES (?, ?, ?, ?, ?)`,
		blob(p.User), blob(p.VHost), blob(p.Exchange), blob(p.Write), blob(p.Read))
}

// DeleteTopicPermission removes a user's permission for an exchange.
func DeleteTopicPermission(user, vhost, exchange string) Change {
	return Change{}.then(`DELETE FROM topic_permissions WHERE user = ? AND vhost = ? AND exchange = ?`,
		blob(user), blob(vhost), blob(exchange))
}
