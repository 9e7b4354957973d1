package router

import (
	"fmt"
	"strings"
	"testing"
)

type topicCase struct {
	binding, key string
	matches      bool
}

func checkTopicCases(t *testing.T, cases []topicCase) {
	t.Helper()
	for _, c := range cases {
		r := NewTopic()
		r.Bind(c.binding, 1)
		if got := len(route(r, c.key)) == 1; got != c.matches {
			t.Errorf("binding %q, key %q: matched = %t, want %t", c.binding, c.key, got, c.matches)
		}
		if naiveTopicMatch(c.binding, c.key) != c.matches {
			t.Errorf("binding %q, key %q: the naive matcher is wrong", c.binding, c.key)
		}
	}
}

func TestTopicMatchesWordsAndWildcards(t *testing.T) {
	checkTopicCases(t, []topicCase{
		{"aaa", "aaa", true},
		{"aaa.bbb", "aaa.bbb", true},
		{"aaa.bbb", "aaa.bbb.ccc", false},
		{"aaa.bbb", "aaa.ccc", false},
		{"aaa.bbb.ccc", "aaa.bbb.ccc", true},
		{"aaa.*", "aaa.bbb", true},
		{"aaa.*.bbb", "aaa.bbb.ccc", false},
		{"*.aaa.bbb", "aaa.bbb", false},
		{"aaa.#", "aaa", true},
		{"#", "aaa.bbb.ccc", true},
		{"aaa.#", "aaa.bbb", true},
		{"aaa.#", "aaa.bbb.ccc", true},
		{"aaa.#.ccc", "aaa.ccc", true},
		{"aaa.#.ccc", "aaa.bbb.ccc", true},
		{"aaa.#.ccc", "aaa.aaa.bbb.ccc", true},
		{"#.ccc", "ccc", true},
		{"#.ccc", "aaa.bbb.ccc", true},
		{"#.ccc", "ccc.bbb.ccc", true},
	})
}

func TestTopicReadsOddKeysAsRabbitMQDoes(t *testing.T) {
	checkTopicCases(t, []topicCase{
		// The empty key has no words.
		{"", "", true},
		{"", "a", false},
		{"", ".", false},
		{"*", "", false},
		{"#", "", true},
		{"#.#", "", true},
		{"#.*", "", false},
		{"*.#", "", false},
		{".#", "", false},

		// An empty word is a word.
		{".", ".", true},
		{".", "", false},
		{"*", ".", false},
		{"*.*", ".", true},
		{"a.", "a", false},
		{"a", "a.", false},
		{"a.*", "a.", true},
		{"a.*.b", "a..b", true},
		{"a..b", "a..b", true},
		{"a..b", "a.b", false},
		{"#.", "a.", true},
		{"#.", "a", false},

		// Wildcards are whole words of binding keys.
		{"a*", "ab", false},
		{"a*", "a*", true},
		{"##", "a", false},
		{"##", "##", true},
		{"a", "*", false},
		{"a", "#", false},
		{"*", "#", true},
		{"*.*", "#", false},
		{"#", "*", true},

		// Words are bytes.
		{"a", "A", false},
		{"a", "a\x00", false},
		{"\xff\x00.*", "\xff\x00.\x00", true},
	})
}

func TestTopicWorkIsPolynomialInWildcards(t *testing.T) {
	repeat := func(unit, last string) string {
		return strings.Repeat(unit, (255-len(last))/len(unit)) + last
	}
	allAs, allEmpty := repeat("a.", "a"), repeat(".", "")
	for _, c := range []topicCase{
		{repeat("#.", "#"), allAs, true},
		{repeat("#.", "z"), allAs, false},
		{repeat("#.a.", "a"), allAs, true},
		{repeat("#.a.", "z"), allAs, false},
		{repeat("#.*.", "z"), allAs, false},
		{repeat("#.*.", "#"), allEmpty, true},
		{repeat("#..", "z"), allEmpty, false},
		{repeat("#.#.*.a.", "z"), allAs, false},
		{"#." + strings.Repeat("*.", 126) + "z", allEmpty, false},
	} {
		r := NewTopic()
		r.Bind(c.binding, 1)
		var m Matches
		r.Route([]byte(c.key), &m)
		if got := len(m.List()) == 1; got != c.matches {
			t.Errorf("binding %q: matched = %t, want %t", c.binding, got, c.matches)
		}
		if limit := len(r.nodes) * (len(m.topic.words) + 1); m.topic.visits > limit {
			t.Errorf("binding %q: %d visits, want at most %d", c.binding, m.topic.visits, limit)
		}
	}
}

func TestTopicWorkDoesNotGrowWithUnrelatedBindings(t *testing.T) {
	visits := func(groups int) int {
		r := NewTopic()
		for i := range groups {
			for _, form := range []string{"a.b%d.*.*", "a.b%d.#", "*.b%d.*.d", "#.b%d.*.d", "#.b%d.#.d.#"} {
				r.Bind(fmt.Sprintf(form, i), Dest(i))
			}
		}
		var m Matches
		r.Route([]byte("a.b0.c.d"), &m)
		return m.topic.visits
	}
	if few, many := visits(1), visits(5000); many != few {
		t.Errorf("%d visits among many bindings, but %d among few", many, few)
	}
}

func TestTopicStaysSmallUnderChurn(t *testing.T) {
	r := NewTopic()
	r.Bind("kept.#", 0)
	for i := range 1000 {
		key := fmt.Sprintf("reply.%d.*", i)
		r.Bind(key, 1)
		r.Unbind(key, 1)
	}
	if len(r.nodes) > 6 {
		t.Errorf("%d nodes are left for a binding of two words", len(r.nodes))
	}
	expectRoute(t, r, "kept.a", 0)
}
