package loadgen

import (
	"fmt"

	"github.com/leveretmq/leveret/loadgen/relay"
)

// CheckRelay reports the first feature that means nothing to the wire-limit
// relay, which takes each publisher's bytes to a consumer and does no more.
func (w Workload) CheckRelay() error {
	for _, feature := range []struct {
		name string
		used bool
	}{
		{string(w.Routing) + " routing", w.Routing != Direct},
		{"confirms", w.Confirms > 0},
		{"tx", w.Tx > 0},
		{"reply-to", w.ReplyTo > 0},
		{"persistence", w.Persistent},
		{"priorities", w.Priorities > 0},
		{"user-id", w.UserID},
		{"TLS", w.TLS},
		{"delay", w.Delay > 0},
		{"max length", w.MaxLength > 0},
		{"reject", w.Reject},
		{"queue type", w.QueueType != ""},
		{"acks", w.Ack != AckAuto},
		{"second queue", w.Queues > 1},
		{"second consumer", w.Consumers > 1},
	} {
		if feature.used {
			return fmt.Errorf("the relay only copies bytes: it has no %s", feature.name)
		}
	}
	if w.Publishers > relay.MaxPairs {
		return fmt.Errorf("the relay takes at most %d publishers, not %d", relay.MaxPairs, w.Publishers)
	}
	return nil
}
