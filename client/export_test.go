package client

import "time"

// Cut closes the Conn's socket under it, and waits until it has noticed.
func (c *Conn) Cut() {
	c.mu.Lock()
	l := c.link
	c.mu.Unlock()
	if l != nil {
		l.hangUp()
		<-l.gone
	}
}

// SetNextID sets the id of an idle channel's next publish.
func (ch *Channel) SetNextID(id uint32) {
	ch.lane.conn.mu.Lock()
	defer ch.lane.conn.mu.Unlock()
	ch.lane.firstID = id
}

// SetHandlersTimeout sets how long Close waits for handlers.
func (c *Conn) SetHandlersTimeout(d time.Duration) { c.handlersTimeout = d }
