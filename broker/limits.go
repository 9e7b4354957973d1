package broker

// MaxBodyBytes is the largest message body.
const MaxBodyBytes = 128 << 20

// maxCopies is the most routing keys in a CC or a BCC header.
const maxCopies = 4096

// Limits on the number of objects: in the whole broker, and on one channel.
const (
	maxQueues    = 1_000_000
	maxExchanges = 1_000_000
	maxBindings  = 10_000_000
	maxConsumers = 100_000
)

const (
	// sessionRoomBytes of deliveries may be assigned to a session's consumers
	// and not yet written, plus one message. Many sessions get less each.
	sessionRoomBytes    = 1 << 20
	minSessionRoomBytes = 32 << 10
	// Whatever others hold, a session may have modestUnacked deliveries, and
	// modestStateBytes of channels and consumers.
	modestUnacked    = 1024
	modestStateBytes = 64 << 10
	// deliveryOverheadBytes is what a delivery counts for beyond its own bytes.
	deliveryOverheadBytes = 64
	// allowanceBytes may be published during congestion by a session that has
	// unacknowledged deliveries or an unfinished large body, since what frees that
	// memory may be behind its publishes.
	allowanceBytes = 1 << 20
	// diskAllowanceBytes is the most that all allowances come to in one disk alarm.
	diskAllowanceBytes = 8 << 20
	// overdraftBytes of large bodies may be reserved past their share of the
	// budget, by sessions that cannot wait because they are inside another.
	overdraftBytes = 4 * MaxBodyBytes
)

func checkCount(objects string, count, limit int) error {
	if count >= limit {
		return errorf(PreconditionFailed, "the limit of %d %s has been reached", limit, objects)
	}
	return nil
}
