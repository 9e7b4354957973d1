package loadgen

import (
	"slices"
	"testing"
	"time"

	"github.com/leveretmq/leveret/codec"
)

// holding returns a consumer's connection that has had so many deliveries.
func holding(w Workload, deliveries uint64) *connection {
	c := &connection{workload: &w}
	c.addChannel()
	for ch := &c.channels[0]; ch.deliveryTag < deliveries; {
		ch.deliveryTag++
		c.ack(ch)
	}
	return c
}

// ackedTags lists all that c has acknowledged, in that order.
func ackedTags(t *testing.T, c *connection) (tags []uint64) {
	t.Helper()
	for rest := c.replies; len(rest) > 0; {
		frame, size, err := codec.ParseFrame(rest, maxFrameBytes)
		if err != nil {
			t.Fatal(err)
		}
		var ack codec.BasicAck
		if id, args, _ := codec.SplitMethod(frame.Payload); id == codec.IDBasicAck && ack.Decode(args) == nil && !ack.Multiple {
			tags = append(tags, ack.DeliveryTag)
		}
		rest = rest[size:]
	}
	return tags
}

func TestShuffledAcksCoverEachDeliveryOnce(t *testing.T) {
	c := holding(preset(t, "ack-shuffled"), 1000)
	if tags := ackedTags(t, c); len(tags) != 750 || slices.IsSorted(tags) {
		t.Errorf("want all but half of the prefetch, out of order; got %v", tags)
	}
	c.sayGoodbye()
	if tags := ackedTags(t, c); len(tags) != 1000 || len(slices.Compact(slices.Sorted(slices.Values(tags)))) != 1000 {
		t.Errorf("acknowledged %v", tags)
	}
}

func TestASlowConsumerFinishesOneMessageAfterAnother(t *testing.T) {
	c := holding(preset(t, "slow-consumers"), 4)
	for now, want := range []int{0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4} {
		c.work(time.Duration(now) * time.Millisecond)
		if got := ackedTags(t, c); !slices.Equal(got, []uint64{1, 2, 3, 4}[:want]) {
			t.Fatalf("after %d ms it has acknowledged %v", now, got)
		}
	}
}
