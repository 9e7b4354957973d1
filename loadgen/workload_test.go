package loadgen

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func preset(tb testing.TB, name string) Workload {
	tb.Helper()
	w, err := Preset(name)
	if err != nil {
		tb.Fatal(err)
	}
	return w
}

func TestPresetsAreValidAndHeldBack(t *testing.T) {
	ahead := map[string]int{
		"small": 20_000, "kib": 16_384, "large": 64, "acked": 20_000, "topic": 20_000, "fanout": 16_384,
		"durable": 16_384, "durable-rpc": 16_384, "durable-500": 16_384, "latency": 20_000, "get": 1000,
	}
	for name, want := range ahead {
		w := preset(t, name)
		if err := w.Validate(); err != nil || w.aheadLimit() != want {
			t.Errorf("%s: %v, ahead by %d, want %d", name, err, w.aheadLimit(), want)
		}
	}
}

func matches(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return matches(pattern[1:], key) || len(key) > 0 && matches(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && matches(pattern[1:], key[1:])
}

func TestEachTopicKeyMatchesOneBinding(t *testing.T) {
	w := preset(t, "topic")
	top := newTopology(w, "t")

	// A pattern can match only keys that have both of its literal words,
	// which spares trying all two billion pairs.
	type literals struct{ b, other string }
	type pattern struct {
		words []string
		queue int
	}
	candidates, shapes := map[literals][]pattern{}, map[string]int{}
	for _, b := range top.bindings {
		words := strings.Split(b.key, ".")
		shape, other := "", ""
		for _, word := range words {
			shape += word[:1]
			if len(word) > 1 && word != words[1] {
				other = word
			}
		}
		shapes[shape]++
		candidates[literals{words[1], other}] = append(candidates[literals{words[1], other}], pattern{words, b.queue})
	}
	for _, shape := range []string{"ab**", "ab#", "*b*d", "#b*d"} {
		if shapes[shape] != 2500 {
			t.Errorf("%d bindings of shape %s, want 2500", shapes[shape], shape)
		}
	}

	keys := map[string]bool{}
	for _, route := range top.routes {
		keys[route.key] = true
		key := strings.Split(route.key, ".")
		var queues []int
		for i := range len(key) * len(key) {
			for _, p := range candidates[literals{key[i/len(key)], key[i%len(key)]}] {
				if matches(p.words, key) {
					queues = append(queues, p.queue)
				}
			}
		}
		if len(key) != 4 || len(queues) != 1 || queues[0] != route.lane {
			t.Fatalf("%v leads to queues %v, want %d", key, queues, route.lane)
		}
	}
	if len(keys) != 200_000 {
		t.Errorf("%d different keys, want 200000", len(keys))
	}
}

func TestADeliveryTagIsTracedToItsMessage(t *testing.T) {
	top := newTopology(Workload{Routing: Topic, Queues: 3, Bindings: 7, Keys: 11}, "t")
	const first = 4
	sent := map[int]uint64{}
	for n := range 50 {
		want := top.routes[(first+n)%len(top.routes)].lane
		if queue, sequence := top.nthMessage(first, uint64(n)); queue != want || sequence != sent[want] {
			t.Fatalf("message %d is number %d to queue %d, want %d to %d", n, sequence, queue, sent[want], want)
		}
		sent[want]++
	}
}

func TestAMessageFallsDueAtItsTimeAndNoSooner(t *testing.T) {
	if got := pacer(10_000).dueAt(25_001); got != 2500100*time.Microsecond {
		t.Errorf("message 25001 of 10000 a second is due at %v", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		rate := rapid.Uint64Range(1, maxRatePerSec).Draw(t, "rate")
		const yearSeconds = 365 * 24 * 3600
		n := rapid.Uint64Range(1, rate*yearSeconds).Draw(t, "n")
		at := pacer(rate).dueAt(n)
		if before, then := pacer(rate).dueBy(at-1), pacer(rate).dueBy(at); before != n || then != n+1 {
			t.Fatalf("%d are due just before %v, and %d then", before, at, then)
		}
	})
}

func TestURLs(t *testing.T) {
	for url, want := range map[string]address{
		"leveret://h":              {"h:5672", "guest", "guest", "/", nil, true, false, nil},
		"amqp://h":                 {"h:5672", "guest", "guest", "/", nil, false, false, nil},
		"amqp://u:p@h:1/":          {"h:1", "u", "p", "/", nil, false, false, nil},
		"amqp://u:p%40@[::1]/%2F":  {"[::1]:5672", "u", "p@", "/", nil, false, false, nil},
		"amqp://u:p@h/sales%20dpt": {"h:5672", "u", "p", "sales dpt", nil, false, false, nil},
	} {
		if got, err := parseAddress(url); got != want {
			t.Errorf("%s is %v, %v; want %v", url, got, err, want)
		}
	}
	if got, err := parseAddress("amqps://h"); err != nil || got.hostPort != "h:5671" || got.tls.ServerName != "h" {
		t.Errorf("amqps://h is %v, %v", got, err)
	}
	for _, url := range []string{"u:secret@h", "http://u:secret@h", "amqp://u:secret%@h", "amqp://u:secret", "amqp://u:1/secret@h"} {
		if _, err := parseAddress(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives the error %v", url, err)
		}
	}
}
