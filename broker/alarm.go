package broker

import "sync/atomic"

// memoryAlarmMs is how long publishers must have waited for memory before that
// is an alarm. A shorter wait is flow control.
const memoryAlarmMs = 5000

// Alarms are the lasting shortages for which publishers are blocked.
type Alarms struct {
	// Disk is set while free space is below the floor.
	Disk bool
	// Memory is set while the budget stays used up, although queues spill to disk.
	Memory bool
}

// Any reports whether there is an alarm.
func (a Alarms) Any() bool { return a.Disk || a.Memory }

// Reason is what RabbitMQ tells a blocked client, or empty if there is no alarm.
func (a Alarms) Reason() string {
	switch {
	case a.Disk && a.Memory:
		return "low on disk & memory"
	case a.Disk:
		return "low on disk"
	case a.Memory:
		return "low on memory"
	}
	return ""
}

// Alarms returns the alarms that are on. Any goroutine may call it.
func (b *Broker) Alarms() Alarms {
	return Alarms{Disk: b.store.LowOnSpace(), Memory: b.alarms.memory.Load()}
}

type alarmWatch struct {
	memory      atomic.Bool
	shortFromMs int64 // when the shortage of memory began, or 0; the first loop's
	// allowed is what all sessions have published on their allowances in this disk alarm.
	allowed atomic.Int64
}

// Tick lets the broker look at what changes with time alone. Call it on each
// loop, about twice a second.
func (lp *Loop) Tick() {
	b, w := lp.broker, &lp.broker.alarms
	lp.fitRooms()
	if lp.waiters.sort(); lp != b.loops[0] {
		return
	}
	if !b.store.LowOnSpace() {
		w.allowed.Store(0)
	}
	short := b.Pool().UsedBytes() > b.cfg.Storage.MemoryBudget && b.store.Congested()
	if raised := w.observe(short, lp.nowMs); raised == w.memory.Swap(raised) {
		return
	} else if raised {
		b.logger.Warn("publishers are blocked: the memory budget stays used up", "memory_budget", b.cfg.Storage.MemoryBudget)
	} else {
		b.logger.Info("the shortage of memory is over")
	}
	b.wakeWaiters()
}

// observe reports whether memory has been short at each look for long enough.
func (w *alarmWatch) observe(short bool, nowMs int64) bool {
	if !short {
		w.shortFromMs = 0
	} else if w.shortFromMs == 0 {
		w.shortFromMs = nowMs
	}
	return short && nowMs-w.shortFromMs >= memoryAlarmMs
}

// OnBlocked has notify called when the session first publishes during an alarm,
// with its reason, and with no reason when all alarms are over. Like a Sink, it
// must not call the broker.
func (s *Session) OnBlocked(notify func(reason string)) { s.notifyBlocked = notify }

// Blocked reports whether the session has published during an alarm that is
// still on. Any goroutine may call it.
func (s *Session) Blocked() bool { return s.blocked.Load() }

// noteAlarms is called for a session that wants to publish during congestion.
func (s *Session) noteAlarms() {
	b := s.loop.broker
	if alarms := b.Alarms(); alarms.Any() && !s.Blocked() && !s.closed {
		s.setBlocked(alarms.Reason())
		s.loop.Await(func() bool { return s.closed || !b.Alarms().Any() }, func() { s.setBlocked("") })
	}
}

func (s *Session) setBlocked(reason string) {
	if s.blocked.Store(reason != ""); s.notifyBlocked != nil && !s.closed {
		s.notifyBlocked(reason)
	}
}
