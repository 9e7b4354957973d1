package broker

import (
	"testing"
	"time"
)

func TestOnlyALargeCensusOutlastsItsReaders(t *testing.T) {
	for queues, kept := range map[int]bool{lastingQueues - 1: false, lastingQueues: true} {
		b := &Broker{loops: []*Loop{{}}}
		k := censusKeeper{census: &Census{broker: b, Queues: make([]*QueueInfo, queues)}, expiry: time.NewTimer(time.Hour)}
		if k.expire(); (k.census != nil) != kept {
			t.Errorf("with %d queues, kept must be %t", queues, kept)
		}
	}
}
