package meta

import "fmt"

// applicationID marks a SQLite file as Leveret's. It is "LVRT" in ASCII.
const applicationID = 0x4c565254

// migrations[v] takes the schema from version v to v+1. The version is kept in
// SQLite's user_version. A released migration never changes: append another.
//
// Whatever a client names is a BLOB, because it need not be UTF-8 and may hold
// NUL. There are no foreign keys: built-in exchanges have no row to refer to,
// and each Change removes what depends on it.
var migrations = [...]string{`
CREATE TABLE epoch (
	current INTEGER NOT NULL
) STRICT;
INSERT INTO epoch VALUES (0);

CREATE TABLE vhosts (
	name               BLOB PRIMARY KEY,
	description        BLOB NOT NULL,
	tags               BLOB NOT NULL,
	default_queue_type TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE users (
	name          BLOB PRIMARY KEY,
	password_hash TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE user_tags (
	user     BLOB    NOT NULL,
	position INTEGER NOT NULL,
	tag      BLOB    NOT NULL,
	PRIMARY KEY (user, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE permissions (
	user      BLOB NOT NULL,
	vhost     BLOB NOT NULL,
	configure BLOB NOT NULL,
	write     BLOB NOT NULL,
	read      BLOB NOT NULL,
	PRIMARY KEY (user, vhost)
) STRICT, WITHOUT ROWID;

CREATE TABLE topic_permissions (
	user     BLOB NOT NULL,
	vhost    BLOB NOT NULL,
	exchange BLOB NOT NULL,
	write    BLOB NOT NULL,
	read     BLOB NOT NULL,
	PRIMARY KEY (user, vhost, exchange)
) STRICT, WITHOUT ROWID;

CREATE TABLE vhost_limits (
	vhost BLOB    NOT NULL,
	name  TEXT    NOT NULL,
	value INTEGER NOT NULL,
	PRIMARY KEY (vhost, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE user_limits (
	user  BLOB    NOT NULL,
	name  TEXT    NOT NULL,
	value INTEGER NOT NULL,
	PRIMARY KEY (user, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE policies (
	vhost      BLOB    NOT NULL,
	operator   INTEGER NOT NULL,
	name       BLOB    NOT NULL,
	pattern    BLOB    NOT NULL,
	apply_to   TEXT    NOT NULL,
	priority   INTEGER NOT NULL,
	definition BLOB    NOT NULL,
	PRIMARY KEY (vhost, operator, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE exchanges (
	vhost       BLOB    NOT NULL,
	name        BLOB    NOT NULL,
	type        TEXT    NOT NULL,
	auto_delete INTEGER NOT NULL,
	internal    INTEGER NOT NULL,
	arguments   BLOB    NOT NULL,
	PRIMARY KEY (vhost, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE queues (
	id          INTEGER PRIMARY KEY AUTOINCREMENT,
	vhost       BLOB    NOT NULL,
	name        BLOB    NOT NULL,
	auto_delete INTEGER NOT NULL,
	arguments   BLOB    NOT NULL
) STRICT;

CREATE TABLE queue_tombstones (
	queue_id INTEGER PRIMARY KEY
) STRICT;

CREATE TABLE queue_bindings (
	queue_id  INTEGER NOT NULL,
	vhost     BLOB    NOT NULL,
	source    BLOB    NOT NULL,
	key       BLOB    NOT NULL,
	arguments BLOB    NOT NULL,
	PRIMARY KEY (queue_id, vhost, source, key, arguments)
) STRICT, WITHOUT ROWID;
CREATE INDEX queue_bindings_by_source ON queue_bindings (vhost, source);

CREATE TABLE exchange_bindings (
	vhost       BLOB NOT NULL,
	source      BLOB NOT NULL,
	destination BLOB NOT NULL,
	key         BLOB NOT NULL,
	arguments   BLOB NOT NULL,
	PRIMARY KEY (vhost, source, destination, key, arguments)
) STRICT, WITHOUT ROWID;
CREATE INDEX exchange_bindings_by_destination ON exchange_bindings (vhost, destination);
`}

// schemaVersion is the version that this build reads and writes.
const schemaVersion = len(migrations)

// migrate brings the schema from version up to date, within the caller's
// transaction. An empty database has version 0.
func migrate(c *conn, version int) error {
	if version == schemaVersion {
		return nil
	}
	for v := version; v < schemaVersion; v++ {
		if err := c.script(migrations[v]); err != nil {
			return fmt.Errorf("migrate to schema version %d: %w", v+1, err)
		}
	}
	return c.script(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, schemaVersion))
}
