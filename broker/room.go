package broker

// fairRoom is the size at which all sessions' rooms together are an eighth of the budget.
func (b *Broker) fairRoom() int {
	fair := b.cfg.Storage.MemoryBudget / 8 / max(b.budget.consuming.Load(), 1)
	return int(min(max(fair, minSessionRoomBytes), sessionRoomBytes))
}

func (s *Session) setRoom(size int) {
	if size != s.roomBytes {
		s.room.give(size-s.roomBytes, s.loop)
		s.roomBytes, s.loop.largestRoomBytes = size, max(s.loop.largestRoomBytes, size)
	}
}

// fitRooms shrinks the rooms that were sized when fewer sessions consumed.
func (lp *Loop) fitRooms() {
	fair := lp.broker.fairRoom()
	if lp.largestRoomBytes <= fair {
		return
	}
	for _, s := range lp.sessions {
		s.setRoom(min(s.roomBytes, fair))
	}
	lp.largestRoomBytes = fair
}

// Written tells the session that all its deliveries so far have left the
// broker's memory. That makes room for more, unless too many are unacked.
func (s *Session) Written() {
	if s.unwrittenBytes == 0 {
		return
	}
	s.withheldBytes, s.unwrittenBytes = s.withheldBytes+s.unwrittenBytes, 0
	switch {
	case s.withholding:
	case s.hoarding():
		s.withholding = true
		s.loop.Await(func() bool { return s.closed || !s.hoarding() }, s.giveRoom)
	default:
		s.giveRoom()
	}
}

func (s *Session) giveRoom() {
	s.setRoom(s.loop.broker.fairRoom())
	s.room.give(s.withheldBytes, s.loop)
	s.withheldBytes, s.withholding = 0, false
}
