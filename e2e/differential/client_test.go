package differential

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A role is what a script uses one of its channels for.
type role int

const (
	declarer      role = iota // changes the topology, so that its errors requeue nothing
	confirmed                 // publishes and gets in confirm mode
	transactional             // publishes and gets in transactions
	observer                  // counts messages between steps
	roles
)

func (r role) String() string { return [roles]string{"declarer", "confirmed", "tx", "observer"}[r] }

// A client is one channel, on a connection of its own. Both are opened on demand.
type client struct {
	t    *testing.T
	url  string
	role role

	conn    *amqp.Connection
	ch      *amqp.Channel
	closes  chan *amqp.Error
	returns chan amqp.Return
	// held are the unacked delivery tags, and pending those that the open
	// transaction settles.
	held, pending []uint64
	lastTag       uint64
}

func (c *client) open() *amqp.Channel {
	if c.ch != nil {
		return c.ch
	}
	var err error
	if c.conn == nil {
		c.conn, err = amqp.Dial(c.url)
		must(c.t, err)
	}
	c.ch, err = c.conn.Channel()
	must(c.t, err)
	c.closes = c.ch.NotifyClose(make(chan *amqp.Error, 1))
	c.returns = c.ch.NotifyReturn(make(chan amqp.Return, randomSteps))
	if c.role == confirmed {
		must(c.t, c.ch.Confirm(false))
	}
	if c.role == transactional {
		must(c.t, c.ch.Tx())
	}
	return c.ch
}

func (c *client) disconnect() {
	if c.conn != nil {
		_ = c.conn.CloseDeadline(time.Now().Add(patience))
	}
	*c = client{t: c.t, url: c.url, role: c.role}
}

// do runs an action, and describes all that the broker sent because of it.
func (c *client) do(action func(*client) (string, error)) string {
	ch, conn := c.open(), c.conn
	watchdog := time.AfterFunc(patience, func() { _ = conn.CloseDeadline(time.Now()) })
	defer watchdog.Stop()

	reply, err := action(c)
	if err == nil && c.role != declarer {
		// The round trip brings out any error of a method that has no reply.
		err = ch.Qos(0, 0, false)
	}
	var seen []string
	for len(c.returns) > 0 {
		seen = append(seen, showReturn(<-c.returns))
	}
	if err != nil {
		reply = c.closure(err)
	}
	return strings.Join(append(seen, reply), "; ")
}

// closure describes why the broker closed the channel, and forgets the channel.
func (c *client) closure(cause error) string {
	var reason *amqp.Error
	select {
	case reason = <-c.closes:
	case <-time.After(patience):
	}
	if reason == nil || !reason.Server {
		c.t.Fatalf("%s: no answer from the broker: %v", c.role, cause)
	}
	if c.role == declarer && reason.Recover {
		c.ch = nil
	} else {
		// The round trip may have crossed the close, which ends the connection too.
		c.disconnect()
	}
	return fmt.Sprintf("closed %d %s", reason.Code, reason.Reason)
}
