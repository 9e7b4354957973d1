package amqp

import "github.com/leveretmq/leveret/codec"

// evict closes the connection because its user or its virtual host is gone.
func (c *connection) evict(reason string) {
	c.method = 0
	c.fail(nil, fault(codec.ConnectionForced, "%s", reason))
}

// updateSecret accepts any secret. It is for tokens that expire, and a password
// that was checked at login does not.
func (c *connection) updateSecret(*codec.ConnectionUpdateSecret) error {
	c.send(0, &codec.ConnectionUpdateSecretOk{})
	return nil
}
