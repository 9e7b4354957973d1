package client

import (
	"bytes"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/leveretmq/leveret/codec/native"
)

// closeTimeout is how long Close waits for handlers, and then for the broker.
const closeTimeout = 5 * time.Second

// A Conn is a connection to a broker, which outlasts the sockets that it uses.
type Conn struct {
	settings
	life            context.Context // ends with the Conn
	endLife         context.CancelFunc
	goroutines      sync.WaitGroup // all but those of subscriptions
	handling        sync.WaitGroup // those
	close           func() error
	handlersTimeout time.Duration

	// mu guards all that changes in the Conn and its links, lanes, channels,
	// subscriptions and confirmations. Nothing waits, does I/O or calls the program
	// under it.
	mu         sync.Mutex
	changed    chan struct{} // closed at the next change that anybody may wait for; nil if nobody does
	link       *link         // nil while it reconnects
	closing    bool
	err        error
	lanes      map[uint16]*lane
	lastNumber uint16
	control    *lane // logs in, and declares again
	handlers   int   // goroutines of subscriptions
	closers    int   // calls of Close from handlers
	topology   topology
}

// Dial connects to an address such as leveret://user:password@host:5672/vhost, or
// leverets://host:5671 for TLS. The schemes amqp and amqps mean the same. The virtual
// host defaults to "/", and the user to the one in the client's certificate, or guest.
// The context bounds only this first attempt, which is not repeated.
func Dial(ctx context.Context, address string, cfg Config) (*Conn, error) {
	s, err := resolve(address, cfg)
	if err != nil {
		return nil, err
	}
	c := &Conn{settings: s, lanes: make(map[uint16]*lane), topology: newTopology(), handlersTimeout: closeTimeout}
	c.life, c.endLife = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.shutDown)
	c.control, _ = c.addLane()
	l, err := c.connect(ctx, false)
	if err != nil {
		c.endLife()
		c.goroutines.Wait()
		return nil, err
	}
	c.goroutines.Go(func() { c.supervise(l) })
	return c, nil
}

// Done is closed when the Conn has ended: by Close, by a loss under NoReconnect, or
// because the broker no longer accepts its login.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the Conn has ended, or is nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close ends the subscriptions, gives their handlers up to 5 s to return, waits for the
// answers to what has been published, and hangs up. An error means that the broker has
// not said that it got everything. A handler may call it, and is then not waited for:
// its delivery comes again, unless it has settled that first.
func (c *Conn) Close() error {
	// Only its stack tells whether the caller is on a goroutine that Close would wait for.
	stack := debug.Stack()
	if bytes.Contains(stack, []byte("leveret/client.(*Subscription).run(")) {
		c.mu.Lock()
		c.closers++
		c.broadcast()
		c.mu.Unlock()
	}
	err := c.close()
	if !bytes.Contains(stack, []byte("leveret/client.(*settings).report(")) {
		c.goroutines.Wait()
	}
	c.mu.Lock()
	returned := c.handlers == 0
	c.mu.Unlock()
	if returned {
		c.handling.Wait()
	}
	return err
}

func (c *Conn) shutDown() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	for _, n := range c.lanes {
		if n.subscription != nil {
			n.subscription.stop(ErrClosed)
		}
	}
	c.broadcast()
	ctx, cancel := context.WithTimeout(context.Background(), c.handlersTimeout)
	defer cancel()
	for c.handlers > c.closers && c.wait(ctx) == nil { //nolint:revive // the waiting is all
	}
	if l := c.link; l != nil {
		ctx, cancel := context.WithTimeout(c.life, closeTimeout)
		defer cancel()
		c.link = nil // nothing more is sent
		err = c.await(ctx, l.request(0, native.TypeClose, nil, nil))
		l.lose(ErrClosed)
	}
	c.end(ErrClosed)
	return err
}

// end is the end of the Conn. Its links hang up with its life.
func (c *Conn) end(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	for _, n := range c.lanes {
		n.end(err)
	}
	c.endLife()
}

// wait unlocks the Conn until something has changed.
func (c *Conn) wait(ctx context.Context) error {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.waitFor(ctx, c.changed)
}

func (c *Conn) waitFor(ctx context.Context, event <-chan struct{}) error {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Conn) broadcast() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// ready waits until a lane can send, and returns the link.
func (c *Conn) ready(ctx context.Context, n *lane) (*link, error) {
	for err := ctx.Err(); ; err = c.wait(ctx) {
		switch l := c.link; {
		case err != nil:
			return nil, err
		case n.err != nil:
			return nil, n.err
		case l == nil && c.closing:
			return nil, ErrClosed
		case l != nil && len(l.output) < maxOutputBytes && len(n.unconfirmed) < maxUnconfirmed:
			return l, nil
		}
	}
}

// persist tries something on each link in turn, until one lasts long enough.
func (c *Conn) persist(ctx context.Context, n *lane, try func(*link) error) error {
	for {
		l, err := c.ready(ctx, n)
		if err != nil {
			return err
		}
		if err := try(l); !errors.Is(err, ErrConnectionLost) {
			return err
		}
	}
}
