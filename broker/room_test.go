package broker

import "testing"

func TestRoomsShrinkEachTimeThatManyComeToConsume(t *testing.T) {
	b := new(Broker)
	b.cfg.Storage.MemoryBudget = 512 << 20
	lp := &Loop{broker: b}
	s := &Session{loop: lp}
	lp.sessions = append(lp.sessions, s)
	for range 2 {
		b.budget.consuming.Store(1)
		s.giveRoom()
		if lp.fitRooms(); s.room.free.Load() != sessionRoomBytes {
			t.Errorf("alone, it has room for %d bytes", s.room.free.Load())
		}
		b.budget.consuming.Store(10_000)
		if lp.fitRooms(); s.room.free.Load() != minSessionRoomBytes {
			t.Errorf("among many, it has room for %d bytes", s.room.free.Load())
		}
	}
}
