package router

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func naiveTopicMatch(binding, key string) bool {
	split := func(s string) []string {
		if s == "" {
			return nil
		}
		return strings.Split(s, ".")
	}
	var match func(pattern, words []string) bool
	match = func(pattern, words []string) bool {
		switch {
		case len(pattern) == 0:
			return len(words) == 0
		case pattern[0] == "#":
			return match(pattern[1:], words) || len(words) > 0 && match(pattern, words[1:])
		default:
			return len(words) > 0 && (pattern[0] == "*" || pattern[0] == words[0]) && match(pattern[1:], words[1:])
		}
	}
	return match(split(binding), split(key))
}

type binding struct {
	key  string
	dest Dest
}

// model runs a router beside a plain list of its bindings.
type model struct {
	router   Router
	matches  func(binding, key string) bool
	keys     *rapid.Generator[string]
	bindings []binding
	scratch  Matches
}

func (m *model) draw(t *rapid.T) binding {
	if len(m.bindings) > 0 && rapid.Bool().Draw(t, "known") {
		return rapid.SampledFrom(m.bindings).Draw(t, "binding")
	}
	return binding{m.keys.Draw(t, "key"), Dest(rapid.IntRange(0, 200).Draw(t, "dest"))}
}

func (m *model) bind(t *rapid.T) {
	b := m.draw(t)
	if rapid.Bool().Draw(t, "other dest") {
		b.dest++
	}
	m.router.Bind(b.key, b.dest)
	m.bindings = append(m.bindings, b)
}

func (m *model) unbind(t *rapid.T) {
	b := m.draw(t)
	m.router.Unbind(b.key, b.dest)
	if i := slices.Index(m.bindings, b); i >= 0 {
		m.bindings = slices.Delete(m.bindings, i, i+1)
	}
}

func (m *model) check(t *rapid.T) {
	key := m.draw(t).key
	var want []Dest
	for _, b := range m.bindings {
		if m.matches(b.key, key) {
			want = append(want, b.dest)
		}
	}
	slices.Sort(want)
	want = slices.Compact(want)

	m.scratch.Reset()
	m.router.Route([]byte(key), &m.scratch)
	if got := slices.Sorted(slices.Values(m.scratch.List())); !slices.Equal(got, want) {
		t.Fatalf("key %q with bindings %+v: got %v, want %v", key, m.bindings, got, want)
	}
}

func (m *model) run(t *rapid.T) {
	t.Repeat(map[string]func(*rapid.T){"bind": m.bind, "unbind": m.unbind, "": m.check})
	for len(m.bindings) > 0 {
		m.router.Unbind(m.bindings[0].key, m.bindings[0].dest)
		m.bindings = m.bindings[1:]
		m.check(t)
	}
	if !holdsNothing(m.router) {
		t.Fatalf("after all unbinds the router is %+v", m.router)
	}
}

func holdsNothing(r Router) bool {
	switch r := r.(type) {
	case *Direct:
		return r.keys.entries == nil
	case *Fanout:
		return r.dests.empty()
	case *Topic:
		return cap(r.nodes) == 1 && r.nodes[root].dests.empty() && r.text == nil && r.edges.groups == nil
	}
	return false
}

// oddKeys draws from so few words that keys often match, in more than one way.
var oddKeys = rapid.Map(
	rapid.SliceOfN(rapid.SampledFrom([]string{"a", "#", "*", "b", "", "a*", "##", "7 bytes", "8 bytes!", "long word", "long wore"}), 0, 7),
	func(words []string) string { return strings.Join(words, ".") })

func TestTopicAgreesWithNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := model{router: NewTopic(), keys: oddKeys, matches: naiveTopicMatch}
		m.run(t)
	})
}

func TestDirectAgreesWithNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := model{router: NewDirect(), keys: oddKeys, matches: func(binding, key string) bool { return binding == key }}
		m.run(t)
	})
}

func TestFanoutAgreesWithNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := model{router: NewFanout(), keys: rapid.Just(""), matches: func(_, _ string) bool { return true }}
		m.run(t)
	})
}

// Random keys seldom line up several "#" in just the way that would expose a
// wrongly skipped position, so short ones are also tried exhaustively.
func TestTopicAgreesWithNaiveMatcherOnAllShortKeys(t *testing.T) {
	patterns := allKeys(5, "a", "b", "*", "#")
	r := NewTopic()
	for i, p := range patterns {
		r.Bind(p, Dest(i))
	}
	for _, key := range allKeys(6, "a", "b") {
		var want []Dest
		for i, p := range patterns {
			if naiveTopicMatch(p, key) {
				want = append(want, Dest(i))
			}
		}
		expectRoute(t, r, key, want...)
	}
}

func allKeys(maxWords int, words ...string) []string {
	keys := []string{""}
	if maxWords == 0 {
		return keys
	}
	for _, rest := range allKeys(maxWords-1, words...) {
		for _, w := range words {
			keys = append(keys, strings.TrimSuffix(w+"."+rest, "."))
		}
	}
	return keys
}
