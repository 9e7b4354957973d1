package server

import (
	"crypto/tls"
	"net"
	"net/netip"

	"github.com/leveretmq/leveret/broker"
)

// Register lists a session as a client's connection. The peer has what only the
// protocol knows. Its name, if it has one, sets the session apart from the
// connection's others. The connection's bytes count for its first session.
func (c *Conn) Register(session *broker.Session, peer broker.Peer) {
	peer.Local, peer.Remote, peer.ConnectedAt = addrPort(c.socket.LocalAddr()), addrPort(c.remote), c.Now()
	peer.Name = peer.Remote.String() + " -> " + peer.Local.String() + peer.Name
	if c.tunnel != nil {
		state := c.tunnel.tls.ConnectionState()
		peer.TLS = &broker.PeerTLS{Version: tls.VersionName(state.Version), CipherSuite: tls.CipherSuiteName(state.CipherSuite)}
		if len(state.PeerCertificates) > 0 {
			leaf := state.PeerCertificates[0]
			peer.TLS.Subject, peer.TLS.Issuer = leaf.Subject.String(), leaf.Issuer.String()
			peer.TLS.NotBefore, peer.TLS.NotAfter = leaf.NotBefore, leaf.NotAfter
		}
	}
	if session.Register(&peer); c.traffic.session == nil {
		c.traffic.session = session
	}
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// traffic keeps the count of a connection's bytes until there is a session for them.
type traffic struct {
	session *broker.Session
	in, out int
}

func (t *traffic) add(in, out int) {
	if t.in, t.out = t.in+in, t.out+out; t.session != nil {
		t.session.CountBytes(t.in, t.out)
		t.in, t.out = 0, 0
	}
}
