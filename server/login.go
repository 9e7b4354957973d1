package server

import (
	"net"

	"github.com/leveretmq/leveret/broker"
)

func (c *Conn) origin() broker.Origin {
	address, _ := c.remote.(*net.TCPAddr)
	return broker.Origin{Address: address.AddrPort().Addr().Unmap()}
}

// LogIn checks a password, and calls then with the result: at once, or after the
// connection has been parked for it.
func (c *Conn) LogIn(name string, password []byte, then func(broker.User, error)) {
	lp := c.Loop()
	attempt := c.Broker().Login(name, password, c.origin(), func() { lp.Post(func() {}) })
	if attempt.Over() {
		then(attempt.Result())
	} else {
		c.Park(attempt.Over, func() { then(attempt.Result()) })
	}
}

// LogInCertified logs in the user of CertifiedName, which must not be empty.
func (c *Conn) LogInCertified() (broker.User, error) {
	return c.Broker().LoginCertified(c.CertifiedName(), c.origin()).Result()
}
