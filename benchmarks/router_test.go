package benchmarks

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/router"
)

const (
	routerKeys  = 200_000
	routerDests = 100
)

// routerTopicBinding returns binding i of the topic workload, and a key, made
// unique by serial, that matches no other. Bindings share their second word
// with many others of every shape, so a match must try several branches. Every
// word ends in suffix.
func routerTopicBinding(i, serial int, suffix string) (pattern, key string) {
	word := func(letter rune, n int) string { return fmt.Sprintf("%c%04x%s", letter, n, suffix) }
	group, shape := i/4, i%4
	own := group/100*4 + shape
	a, b, c, d := word('a', own), word('b', group%100), word('c', serial), word('d', own)
	pattern = [...]string{a + "." + b + ".*.*", a + "." + b + ".#", "*." + b + ".*." + d, "#." + b + ".*." + d}[shape]
	if shape < 2 {
		d = word('y', serial)
	} else {
		a = word('x', serial)
	}
	return pattern, a + "." + b + "." + c + "." + d
}

// routeInTurn routes the keys round and round. Each must match want destinations.
func routeInTurn[K ~[]byte](b *testing.B, route func(K, *router.Matches), want int, keys ...K) {
	b.ReportAllocs()
	var m router.Matches
	next := 0
	for b.Loop() {
		m.Reset()
		route(keys[next], &m)
		if len(m.List()) != want {
			b.Fatalf("key %q matched %d destinations, want %d", keys[next], len(m.List()), want)
		}
		if next++; next == len(keys) {
			next = 0
		}
	}
}

func BenchmarkRouterTopic(b *testing.B) {
	run := func(bindings int, suffix string) func(*testing.B) {
		return func(b *testing.B) {
			r := router.NewTopic()
			for i := range bindings {
				pattern, _ := routerTopicBinding(i, 0, suffix)
				r.Bind(pattern, router.Dest(i%routerDests))
			}
			random := rand.New(rand.NewPCG(1, 2))
			keys := make([][]byte, routerKeys)
			for serial := range keys {
				_, key := routerTopicBinding(random.IntN(bindings), serial, suffix)
				keys[serial] = []byte(key)
			}
			routeInTurn(b, r.Route, 1, keys...)
		}
	}
	for _, bindings := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint("bindings=", bindings), run(bindings, ""))
	}
	b.Run("long-words", run(10_000, "_with_a_long_ending"))
}

// The binding and the key are of the greatest length, and almost match in
// exponentially many ways.
func BenchmarkRouterTopicFullOfWildcards(b *testing.B) {
	r := router.NewTopic()
	r.Bind(strings.Repeat("#.a.", 63)+"#.z", 0)
	routeInTurn(b, r.Route, 0, []byte(strings.Repeat("a.", 127)+"a"))
}

func BenchmarkRouterDirect(b *testing.B) {
	r := router.NewDirect()
	keys := make([][]byte, 10_000)
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "queue-%d", i)
		r.Bind(string(keys[i]), router.Dest(i))
	}
	routeInTurn(b, r.Route, 1, keys...)
}

func BenchmarkRouterFanout(b *testing.B) {
	const queues = 20
	r := router.NewFanout()
	for d := range router.Dest(queues) {
		r.Bind("", d)
	}
	routeInTurn(b, r.Route, queues, nil)
}

// All bindings share one header, and many share each of the other two.
func BenchmarkRouterHeaders(b *testing.B) {
	for _, bindings := range []int{100, 10_000} {
		b.Run(fmt.Sprint("bindings=", bindings), func(b *testing.B) {
			r := router.NewHeaders()
			messages := make([]codec.Table, bindings)
			for i := range messages {
				arguments := codec.Table{}.AppendString("app", "shop").
					AppendInt("region", int64(i%10)).AppendString("tenant", fmt.Sprint("tenant-", i/10))
				r.Bind(arguments, router.Dest(i%routerDests))
				messages[i] = arguments.AppendString("trace", "0123456789abcdef")
			}
			routeInTurn(b, r.Route, 1, messages...)
		})
	}
}

func BenchmarkRouterHash(b *testing.B) {
	keys := make([][]byte, routerKeys)
	for i := range keys {
		keys[i] = fmt.Append(nil, "order-", i)
	}
	for _, dests := range []int{10, 100, 500} {
		for _, weights := range []int{1, 10} {
			b.Run(fmt.Sprintf("dests=%d/weights=%d", dests, weights), func(b *testing.B) {
				r := router.NewHash()
				for d := range dests {
					r.Bind(fmt.Sprint("queue-", d), 1+d%weights, router.Dest(d))
				}
				routeInTurn(b, r.Route, 1, keys...)
			})
		}
	}
}

// Each operation unbinds the oldest of a steady number of bindings and binds a
// new one, so the cost of compacting the trie is included.
func BenchmarkRouterRebind(b *testing.B) {
	run := func(newRouter func() router.Router, bindings int) func(*testing.B) {
		return func(b *testing.B) {
			r := newRouter()
			keys := make([]string, 4*bindings)
			for i := range keys {
				keys[i], _ = routerTopicBinding(i, 0, "")
			}
			for i := range bindings {
				r.Bind(keys[i], router.Dest(i))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				oldest, newest := i%len(keys), (i+bindings)%len(keys)
				r.Unbind(keys[oldest], router.Dest(oldest))
				r.Bind(keys[newest], router.Dest(newest))
			}
		}
	}
	for _, bindings := range []int{1_000, 100_000} {
		b.Run(fmt.Sprint("direct/bindings=", bindings), run(func() router.Router { return router.NewDirect() }, bindings))
		b.Run(fmt.Sprint("fanout/bindings=", bindings), run(func() router.Router { return router.NewFanout() }, bindings))
		b.Run(fmt.Sprint("topic/bindings=", bindings), run(func() router.Router { return router.NewTopic() }, bindings))
	}
}
