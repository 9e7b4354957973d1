package broker

// A Session is one connection's use of a virtual host.
type Session struct {
	loop  *Loop
	vhost *vhost
	user  User
	guard guard
	tally *tally              // of its virtual host
	owned map[*Queue]struct{} // its exclusive queues, under the topology lock

	admission
	holdings
	closed   bool
	unacked  int
	timesOut bool // it has had deliveries with a deadline

	registration
	peer     *Peer // nil unless it is registered
	channels register[*Channel]
	meter    meter
}

// OpenSession starts a session on the loop. If its user or its virtual host is
// deleted, evict is called on the loop, and must close the session.
func (lp *Loop) OpenSession(user User, vhostName string, evict func(reason string)) (*Session, error) {
	s, err := lp.openSession(user, vhostName, evict)
	if err != nil {
		return nil, err
	}
	if err := s.countConnection(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// openSession is OpenSession without the limits on connections and channels.
func (lp *Loop) openSession(user User, vhostName string, evict func(reason string)) (*Session, error) {
	lp.topology.Lock()
	defer lp.topology.Unlock()
	v := lp.broker.vhosts[vhostName]
	if v == nil {
		return nil, errorf(NotAllowed, "vhost %s not found", vhostName)
	}
	s := &Session{loop: lp, vhost: v, user: user, tally: v.tallies.of(lp)}
	if err := s.enter(evict); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) own(q *Queue) {
	if s.owned == nil {
		s.owned = make(map[*Queue]struct{})
	}
	s.owned[q] = struct{}{}
}

// Close deletes the session's exclusive queues. Its channels must be closed.
func (s *Session) Close() {
	s.closed = true
	s.leave()
	s.unregister()
	s.loop.topology.Lock()
	owns := len(s.owned) > 0
	s.loop.topology.Unlock()
	if owns {
		s.removeOwned()
	}
}
