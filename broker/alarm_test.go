package broker

import "testing"

func TestOnlyALastingShortageOfMemoryIsAnAlarm(t *testing.T) {
	var w alarmWatch
	for _, look := range []struct {
		atMs        int64
		short, want bool
	}{
		{1000, true, false}, {5500, true, false}, {6000, false, false},
		{6500, true, false}, {11000, true, false}, {11500, true, true}, {12000, true, true}, {12500, false, false},
	} {
		if got := w.observe(look.short, look.atMs); got != look.want {
			t.Errorf("at %d ms: got %t", look.atMs, got)
		}
	}
}
