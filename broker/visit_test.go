package broker

import (
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openAsGuest opens a new broker with one loop, which nothing runs yet.
func openAsGuest(t *testing.T) (*Loop, User) {
	b, err := Open(Config{Loops: 1, OnFailure: func(err error) { t.Error(err) }, Storage: segment.Config{
		FS: vfs.Unsynced{}, Dir: t.TempDir(), Pool: new(buffer.Pool), Logger: slog.New(slog.DiscardHandler),
		MemoryBudget: 64 << 20, JournalLimit: 16 << 20,
	}})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	guest, err := b.LoginCertified(guestName, Origin{Address: netip.IPv6Loopback()}).Result()
	must(t, err)
	return b.loops[0], guest
}

// visit runs a new broker for the time of one visit.
func visit(t *testing.T, use func(*Visit) error) {
	lp, guest := openAsGuest(t)
	woken, ended := make(chan struct{}, 1), make(chan error, 1)
	lp.OnWake(func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	go func() { ended <- lp.broker.Visit(t.Context(), guest, defaultVHost, use) }()
	for {
		select {
		case <-woken:
			lp.SetTime(time.Now())
			for lp.Flush(); lp.Busy(); {
				lp.Flush()
			}
		case err := <-ended:
			must(t, err)
			return
		}
	}
}

func TestTraceTakesAnyKeyAfterANativePublish(t *testing.T) {
	visit(t, func(v *Visit) error {
		if _, err := v.Publish(Publishing{Exchange: []byte("amq.topic"), Properties: noProperties, StrictKey: true}); err != nil {
			return err
		}
		_, err := v.Trace("amq.topic", &Probe{Key: "not-native"})
		return err
	})
}

func TestQueueThatIsDeletedDuringAResendIsNoLongerCharged(t *testing.T) {
	for name, place := range map[string]func(r *resend, taken *Record){
		"a message stays":     func(r *resend, taken *Record) { r.stay(0, taken.Seq, 0) },
		"a message is resent": func(r *resend, taken *Record) { r.settle(0, taken.Seq, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			lp, guest := openAsGuest(t)
			before := lp.broker.MemoryUse().Topology
			s, err := lp.OpenSession(guest, defaultVHost, nil)
			must(t, err)
			ch, err := s.OpenChannel(new(visitSink))
			must(t, err)
			_, err = s.DeclareQueue(QueueSpec{Name: "q"}, nil)
			must(t, err)
			_, err = ch.Publish(&Publishing{RoutingKey: []byte("q"), Properties: noProperties})
			must(t, err)

			r, batch := &resend{loop: lp}, new(segment.Batch)
			defer batch.Release()
			must(t, r.start(s, "q", 1))
			_, err = r.take(batch)
			must(t, err)
			_, err = s.DeleteQueue("q", false, false)
			must(t, err)
			place(r, batch.Last())
			r.finish()
			if left := lp.broker.MemoryUse().Topology - before; left != 0 {
				t.Errorf("%d bytes are still charged", left)
			}
		})
	}
}

// A native connection stays parked when one of its several sessions is evicted.
func TestWaitOfAClosedSessionLetsAFlushEndDuringAnAlarm(t *testing.T) {
	lp, guest := openAsGuest(t)
	s, err := lp.OpenSession(guest, defaultVHost, nil)
	must(t, err)
	const endless = 100 * crowdSize
	asked := 0
	wait := s.notingAlarms(func() bool {
		asked++
		return asked >= endless
	})
	for range crowdSize + 1 {
		lp.Await(wait, func() {})
	}
	lp.waiters.sort()
	lp.broker.alarms.memory.Store(true)
	s.Close()
	if lp.Flush(); asked >= endless {
		t.Error("the flush went on for as long as the wait did")
	}
}
