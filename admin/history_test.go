package admin

import (
	"context"
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/leveretmq/leveret/broker"
)

var epoch = time.UnixMilli(1_000_000)

// counting is a subject that gains ten messages between one sample and the next.
func counting() reading {
	var counts broker.Counts
	return func(context.Context, *broker.Broker) (broker.Counts, error) {
		counts[broker.Published] += 10
		return counts, nil
	}
}

func TestSamplesAreSpacedAsAsked(t *testing.T) {
	var h history
	about, now := subject{kind: "queue"}, epoch
	h.ask(about, counting(), now, new(broker.Counts))
	for range 23 {
		now = now.Add(sampleInterval)
		h.sample(t.Context(), nil, now)
	}
	all, start := h.ask(about, nil, now, nil)
	got, err := json.Marshal(figure{broker.Published}.details(span{10_000, 5000}.pick(all, now.UnixMilli())))
	const want = `{"avg":150.0,"avg_rate":10.0,"samples":[{"sample":200,"timestamp":1020000},` +
		`{"sample":150,"timestamp":1015000},{"sample":100,"timestamp":1010000}]}`
	if err != nil || start || string(got) != want {
		t.Errorf("got %s, %v, %v; want %s", got, start, err, want)
	}
}

func TestHistoryIsBoundedAndEndsWhenNobodyAsks(t *testing.T) {
	var h history
	now := epoch
	for i := range maxWatched + 1 {
		h.ask(subject{name: strconv.Itoa(i)}, counting(), now.Add(time.Duration(i)), new(broker.Counts))
	}
	if len(h.watched) != maxWatched || h.watched[subject{name: "0"}] != nil {
		t.Errorf("%d are watched, or the wrong one has gone", len(h.watched))
	}
	for range 30 {
		now = now.Add(time.Minute)
		h.ask(subject{name: "1"}, h.watched[subject{name: "1"}].read, now, nil)
		h.sample(t.Context(), nil, now)
	}
	if samples := h.watched[subject{name: "1"}].samples; len(h.watched) != 1 || len(samples) != int(retention/time.Minute)+1 {
		t.Errorf("%d are watched, with %d samples", len(h.watched), len(samples))
	}
	if h.sample(t.Context(), nil, now.Add(retention+time.Second)) {
		t.Error("the sampling goes on")
	}
}
