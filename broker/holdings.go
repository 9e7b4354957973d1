package broker

// About what a channel and a consumer take, with a protocol's side of them.
const (
	channelBytes  = 1536
	consumerBytes = 384
)

// holdings are what a session has of the memory budget. They are its loop's.
type holdings struct {
	stateBytes       int64 // of the share for sessions
	unackedListBytes int64 // those of them that are for unacked deliveries
	transactionBytes int64 // of the share for transactions
	overdrawnBytes   int64 // by small transactions, past that share
	consumers        int

	room           gate // in its output, in bytes
	roomBytes      int  // all of that room
	unwrittenBytes int  // of that room, taken by deliveries that its sinks have
	withheldBytes  int  // of that room, written but not given back
	withholding    bool // it waits to have fewer unacked deliveries
}

// hold charges the session for its state, or with a negative size frees it.
func (s *Session) hold(size int64) {
	s.stateBytes += size
	s.loop.broker.charge(&s.loop.broker.budget.sessions, size)
}

func (s *Session) holdForUnacked(size int64) {
	s.unackedListBytes += size
	s.hold(size)
}

// checkState checks that the session may have another channel or consumer. Its unacked
// deliveries have a limit of their own, and reaching that must not cost it the connection.
func (s *Session) checkState(object string, size int64) error {
	sh, held := &s.loop.broker.budget.sessions, s.stateBytes-s.unackedListBytes
	if held+size <= modestStateBytes || sh.admits(held, size) {
		return nil
	}
	return errorf(ResourceExhausted, "no memory for another %s: this connection's channels and consumers take %d bytes, "+
		"and all connections' with their unacked messages take %d of %d, which is a quarter of the memory budget", object, held, sh.used.Load(), sh.limit)
}

// Overdrawn is how much the session holds of shares that are used up. Each
// session may have a modest amount whatever others hold, so a server must bound
// the sum of these.
func (s *Session) Overdrawn() int {
	bytes := s.overdrawnBytes
	if sh := &s.loop.broker.budget.sessions; sh.used.Load() > sh.limit {
		bytes += min(s.stateBytes, modestStateBytes)
	}
	return int(bytes)
}

func (c *Consumer) stateBytes() int64 {
	return int64(consumerBytes + len(c.spec.Tag) + len(c.spec.Queue) + len(c.arguments))
}

func (s *Session) addConsumer(c *Consumer) {
	s.hold(c.stateBytes())
	if s.consumers++; s.consumers == 1 {
		s.loop.broker.budget.consuming.Add(1)
		// In a crowd it starts with the least, until its socket has taken that. Otherwise
		// the parts of those that come one after another would add up to far more than all.
		size := s.loop.broker.fairRoom()
		if size < sessionRoomBytes {
			size = minSessionRoomBytes
		}
		s.setRoom(size)
	}
}

func (s *Session) removeConsumer(c *Consumer) {
	s.hold(-c.stateBytes())
	if s.consumers--; s.consumers == 0 {
		s.loop.broker.budget.consuming.Add(-1)
	}
}

// hoarding reports whether the session has all the unacked deliveries that it may.
func (s *Session) hoarding() bool {
	return s.unacked > modestUnacked && !s.loop.broker.budget.sessions.admits(int64(s.unacked)*unackedBytes, 0)
}

func (s *Session) checkGet(autoAck bool) error {
	if !autoAck && s.hoarding() {
		return errorf(PreconditionFailed, "no memory for more than the %d unacked messages of this connection; ack some first", s.unacked)
	}
	return nil
}
