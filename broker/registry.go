package broker

import (
	"net/netip"
	"slices"
	"time"

	"github.com/leveretmq/leveret/codec"
)

// A Peer is what a protocol knows of the client behind a session. It does not
// change once it is registered. A connection that has several sessions is listed
// once for each, so those need different names.
type Peer struct {
	Name, Protocol string
	Local, Remote  netip.AddrPort
	ConnectedAt    time.Time
	Mechanism      string      // of its login
	Properties     codec.Table // that the client has announced
	Heartbeat      time.Duration
	FrameMax       int
	ChannelMax     int
	TLS            *PeerTLS // nil without TLS
}

// PeerTLS describes a connection's encryption, and the client's certificate if it has shown one.
type PeerTLS struct {
	Version, CipherSuite string
	Subject, Issuer      string
	NotBefore, NotAfter  time.Time
}

// A register lists a loop's sessions or a session's channels, in no order.
type register[T interface{ place() *int }] []T

// A registration is one more than an index in a register, or 0.
type registration struct{ at int }

func (r *registration) place() *int { return &r.at }

func (r *register[T]) add(item T) {
	*r = append(*r, item)
	*item.place() = len(*r)
}

func (r *register[T]) remove(item T) bool {
	at, last := *item.place(), len(*r)-1
	if at == 0 {
		return false
	}
	(*r)[at-1] = (*r)[last]
	*(*r)[last].place() = at
	*r, *item.place() = slices.Delete(*r, last, last+1), 0
	return true
}

// Register lists the session as a client's connection. It comes before any other use.
func (s *Session) Register(peer *Peer) {
	s.peer = peer
	s.loop.sessions.add(s)
	s.tally.add(ConnectionsOpened, 1, s.loop)
}

func (s *Session) unregister() {
	if s.loop.sessions.remove(s) {
		s.tally.add(ConnectionsClosed, 1, s.loop)
	}
}

// CountBytes counts what has been read from the client and written to it.
func (s *Session) CountBytes(in, out int) {
	s.meter.add(BytesIn, in, s.loop.period)
	s.meter.counts[BytesOut] += int64(out)
	s.tally.add(BytesIn, in, s.loop)
	s.tally.pending[BytesOut] += int64(out)
}

// Register lists the channel under its number. It comes before any other use.
func (ch *Channel) Register(number int) {
	ch.number, ch.meter.period = number, ch.session.loop.period
	ch.session.channels.add(ch)
	ch.session.tally.add(ChannelsOpened, 1, ch.session.loop)
}

func (ch *Channel) unregister() {
	if s := ch.session; s.channels.remove(ch) {
		s.tally.add(ChannelsClosed, 1, s.loop)
	}
}
