package broker

import "testing"

func TestCrowdOfWaitersIsAskedSeldomAndNeverForgotten(t *testing.T) {
	const size, flushes = 10 * crowdSize, 100
	lp, woken := &Loop{nowMs: 1000}, make(chan struct{}, 1)
	lp.mailbox.wake = func() { woken <- struct{}{} }
	var over, resumed [size]bool
	asked := 0
	for i := range size {
		lp.Await(func() bool { asked++; return over[i] }, func() { resumed[i] = true })
	}
	lp.waiters.sort()
	for range flushes {
		lp.resumeWaiters()
	}
	if asked > size+2*flushes {
		t.Errorf("they were asked %d times", asked)
	}

	over[size/2] = true
	<-woken // with no input, the loop still gets to ask again
	lp.nowMs += crowdIntervalMs
	if lp.resumeWaiters(); !resumed[size/2] {
		t.Error("one in the middle was not resumed")
	}
	over[0], over[7] = true, true
	if lp.resumeWaiters(); !resumed[0] || !resumed[7] || len(lp.waiters.crowd) != size-3 {
		t.Error("the first did not take others with it")
	}
}
