package leveret

import (
	"cmp"
	"net"
	"net/url"
)

// URL is for a client in this process or on this machine, of AMQP or of the native
// protocol. It leads to the virtual host "/" as Config.FirstUser or else as guest,
// and holds the password. It is an amqps URL if Config.Listen is Off.
func (b *Broker) URL() string {
	u, addr := url.URL{Scheme: "amqp", User: b.login}, b.addr
	if addr == nil {
		u.Scheme, addr = "amqps", b.tlsAddr
	}
	local := *addr.(*net.TCPAddr)
	if local.IP.IsUnspecified() { // which takes IPv4 too
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	u.Host = local.String()
	return u.String()
}

func (c Config) login() *url.Userinfo {
	const guest = "guest"
	return url.UserPassword(cmp.Or(c.FirstUser, guest), cmp.Or(c.FirstPassword, guest))
}
