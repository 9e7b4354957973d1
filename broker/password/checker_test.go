package password

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var here, there = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

// stalledChecker returns a Checker whose one worker is occupied until resume is
// called. Its decoy is cheap.
func stalledChecker(t *testing.T) (c *Checker, resume func()) {
	c = NewChecker(1)
	c.decoy.iterations = 1
	started, gate := make(chan struct{}), make(chan struct{})
	c.queue.add(netip.Addr{}, func(error) { close(started); <-gate })
	<-started
	resume = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(func() { resume(); c.Close() })
	return c, resume
}

// cheapSlowHash is of the password "right".
func cheapSlowHash() *Hash {
	return newHash(SlowAlgorithm, 1, slowSaltBytes, []byte("right"))
}

func check(c *Checker, name string, h *Hash, password string, source netip.Addr) <-chan error {
	outcome := make(chan error, 1)
	c.Check(name, h, []byte(password), source, func(err error) { outcome <- err })
	return outcome
}

func expect(t *testing.T, outcome <-chan error, want error) {
	t.Helper()
	if err := <-outcome; !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestStormOfOnePasswordCostsOneHash(t *testing.T) {
	c, resume := stalledChecker(t)
	h := cheapSlowHash()
	var outcomes []<-chan error
	for range 1000 {
		outcomes = append(outcomes, check(c, "ann", h, "right", here))
	}
	if c.queue.waiting != 1 {
		t.Fatalf("%d hashes wait", c.queue.waiting)
	}
	resume()
	for _, outcome := range outcomes {
		expect(t, outcome, nil)
	}
	if !c.Known("ann", h, []byte("right")) || c.Known("ann", h, []byte("wrong")) {
		t.Error("the password is not remembered exactly")
	}
}

func TestEveryWrongLoginWaitsForAHash(t *testing.T) {
	c, resume := stalledChecker(t)
	var outcomes []<-chan error
	for name, h := range map[string]*Hash{
		"unknown": nil, "unknown too": nil, "imported": NewFast([]byte("right")), "passwordless": {}, "new": cheapSlowHash(),
	} {
		if c.Known(name, h, []byte("wrong")) {
			t.Errorf("%s is let in", name)
		}
		outcomes = append(outcomes, check(c, name, h, "wrong", here))
	}
	if c.queue.waiting != len(outcomes) {
		t.Fatalf("%d hashes wait, want %d", c.queue.waiting, len(outcomes))
	}
	resume()
	for _, outcome := range outcomes {
		expect(t, outcome, ErrWrong)
	}
}

func TestFloodKeepsOutNeitherKnownPasswordsNorOtherAddresses(t *testing.T) {
	c, resume := stalledChecker(t)
	ann := cheapSlowHash()
	ann.known.Store(new(c.fingerprint("ann", []byte("right"))))
	var order []string // only the one worker appends
	var all sync.WaitGroup
	note := func(name string) func(error) {
		all.Add(1)
		return func(error) { order = append(order, name); all.Done() }
	}
	for i := range maxWaitingPerSource {
		c.Check("ann", ann, fmt.Append(nil, i), here, note("flood"))
	}
	expect(t, check(c, "ann", ann, "one more", here), ErrBusy)
	c.Check("bob", cheapSlowHash(), []byte("right"), there, note("bob"))
	resume()
	all.Wait()
	if !c.Known("ann", ann, []byte("right")) || slices.Index(order, "bob") != 1 {
		t.Errorf("ann is forgotten, or bob's turn was %d", slices.Index(order, "bob"))
	}
}

func TestQueueIsBoundedOverAllAddresses(t *testing.T) {
	c, _ := stalledChecker(t)
	source := here
	for i := range maxWaiting {
		source = source.Next()
		check(c, "ann", nil, fmt.Sprint(i), source)
	}
	expect(t, check(c, "ann", nil, "one more", here), ErrBusy)
}

func TestCheckThatWaitedTooLongIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, resume := stalledChecker(t)
		outcome := check(c, "ann", cheapSlowHash(), "right", here)
		time.Sleep(maxWait + 1)
		resume()
		expect(t, outcome, ErrBusy)
	})
}

func TestClosedCheckerTakesNoWork(t *testing.T) {
	c := NewChecker(1)
	c.Close()
	expect(t, check(c, "ann", nil, "p", here), ErrBusy)
}
