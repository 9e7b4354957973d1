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

	VHosts           []VHost           // by name
	Users            []User            // by name
	Permissions      []Permission      // by user, then virtual host
	TopicPermissions []TopicPermission // by user, virtual host, then exchange
	VHostLimits      []Limit           // by holder, then name
	UserLimits       []Limit           // the same
	Policies         []Policy          // by virtual host, kind, then name

	Exchanges        []Exchange        // by virtual host, then name
	Queues           []Queue           // by id
	Bindings         []Binding         // by queue id, then the other fields
	ExchangeBindings []ExchangeBinding // by their fields, in order

	// Tombstones are the ids, in order, of deleted queues whose files may
	// still exist.
	Tombstones []uint64
}

// VHost is a virtual host.
type VHost struct {
	Name, Description string
	Tags              string // separated by commas
	DefaultQueueType  string
}

// User is an account that can log in.
type User struct {
	Name         string
	PasswordHash string // opaque, self-describing text
	Tags         []string
}

// Permission lets a user into a virtual host, and has the patterns of the names
// that it may use there.
type Permission struct {
	User, VHost            string
	Configure, Write, Read string
}

// TopicPermission has the patterns of the routing keys that a user may use with
// one topic exchange, which need not exist.
type TopicPermission struct {
	User, VHost, Exchange string
	Write, Read           string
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

// ExchangeBinding leads from one durable exchange to another. All of its fields
// together are its identity. Either end may be a built-in exchange.
type ExchangeBinding struct {
	VHost, Source, Destination, Key string
	Arguments                       []byte
}
