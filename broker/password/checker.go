package password

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"sync"
)

// ErrWrong is the outcome of a check of a wrong password, or of an unknown user's.
var ErrWrong = errors.New("wrong user name or password")

// A fingerprint is a fast digest of a name and a password, under a key that
// never leaves the process's memory.
type fingerprint [sha256.Size]byte

// A Checker checks passwords on goroutines of its own. It is safe for concurrent use.
//
// A right password costs one slow hash in the life of the process: those who ask
// meanwhile share it, and later ones are answered at once, however busy the
// Checker is. Every wrong one costs a slow hash, in the same queue, even where the
// answer is plain, so that the time taken does not say which users exist.
type Checker struct {
	key   [32]byte
	decoy *Hash
	queue queue

	mu      sync.Mutex
	flights map[flight][]func(error) // who waits for each check that is queued or running
}

type flight struct {
	hash  *Hash
	guess fingerprint
}

// NewChecker returns a Checker that computes at most so many hashes at once.
func NewChecker(workers int) *Checker {
	c := &Checker{
		decoy:   &Hash{algorithm: SlowAlgorithm, iterations: iterations, salt: make([]byte, slowSaltBytes)},
		queue:   queue{maxWorkers: workers, bySource: make(map[netip.Addr][]job)},
		flights: make(map[flight][]func(error)),
	}
	_, _ = rand.Read(c.key[:])
	return c
}

func (c *Checker) fingerprint(name string, password []byte) fingerprint {
	mac := hmac.New(sha256.New, c.key[:])
	fmt.Fprintf(mac, "%d:%s", len(name), name)
	mac.Write(password)
	return fingerprint(mac.Sum(nil))
}

// Known reports whether a password is right, if that takes no slow hash to tell.
// The hash of an unknown user is nil.
func (c *Checker) Known(name string, h *Hash, password []byte) bool {
	guess := c.fingerprint(name, password)
	if h == nil {
		return false
	} else if !h.slow() {
		return h.matches(password)
	}
	known := h.known.Load()
	return known != nil && hmac.Equal(known[:], guess[:])
}

// Check checks a password that is not Known, for a client at an address. It calls
// done once, from any goroutine, with nil, ErrWrong or ErrBusy.
func (c *Checker) Check(name string, h *Hash, password []byte, source netip.Addr, done func(error)) {
	if h == nil || !h.slow() {
		h = c.decoy
	}
	f := flight{h, c.fingerprint(name, password)}
	c.mu.Lock()
	first := c.flights[f] == nil
	c.flights[f] = append(c.flights[f], done)
	c.mu.Unlock()
	if !first {
		return
	}
	password = bytes.Clone(password)
	c.queue.add(source, func(err error) {
		if err == nil && !c.Known(name, h, password) {
			if h.matches(password) {
				h.known.Store(&f.guess)
			} else {
				err = ErrWrong
			}
		}
		c.land(f, err)
	})
}

func (c *Checker) land(f flight, err error) {
	c.mu.Lock()
	waiting := c.flights[f]
	delete(c.flights, f)
	c.mu.Unlock()
	for _, done := range waiting {
		done(err)
	}
}

// Hash waits for a worker to make a slow hash of a user's new password, which is
// Known from then on.
func (c *Checker) Hash(ctx context.Context, name string, password []byte) (*Hash, error) {
	var h *Hash
	done := make(chan error, 1)
	c.queue.add(netip.Addr{}, func(err error) {
		if err == nil {
			h = New(password)
			h.known.Store(new(c.fingerprint(name, password)))
		}
		done <- err
	})
	select {
	case err := <-done:
		return h, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close ends the checks that wait with ErrBusy, and waits for those that run.
func (c *Checker) Close() { c.queue.close() }
