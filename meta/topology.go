package meta

// Topology is everything that the database held when it was opened.
//
// Names, keys and tags are arbitrary bytes. Arguments are opaque to this
// package; empty ones are the same as none, and are loaded as nil.
type Topology struct {
	// Epoch counts the times that the database has been opened, this one
	// included. It is 1 exactly when the database is new.
	Epoch uint64

	// LastQueueID is the highest id that any stored queue has ever had.
	LastQueueID uint64

	VHosts    []string   // by name
	Users     []User     // by name
	Exchanges []Exchange // by virtual host, then name
	Queues    []Queue    // by id
	Bindings  []Binding  // by queue id, then the other fields

	// Tombstones are the ids, in order, of deleted queues whose files may
	// still exist.
	Tombstones []uint64
}

// User is an account that can log in.
type User struct {
	Name         string
	PasswordHash string // opaque, self-describing text
	Tags         []string
}

// Exchange is a durable exchange.
type Exchange struct {
	VHost, Name, Type    string
	AutoDelete, Internal bool
	Arguments            []byte
}

// Queue is a durable queue.
type Queue struct {
	ID          uint64
	VHost, Name string
	AutoDelete  bool
	Arguments   []byte
}

// Binding leads from an exchange to a durable queue. All of its fields
// together are its identity. Source may be a built-in exchange, which is not
// stored.
type Binding struct {
	VHost, Source string
	QueueID       uint64
	Key           string
	Arguments     []byte
}
