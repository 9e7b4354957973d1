package broker

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestReceiptsAgreeWithAPlainList(t *testing.T) {
	type delivery struct {
		queue, id string
		tag       uint64
	}
	rapid.Check(t, func(t *rapid.T) {
		var list receiptList
		var model []delivery
		for tag := range uint64(300) {
			queue, id := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "queue"), strconv.Itoa(rapid.IntRange(5, 12).Draw(t, "id"))
			action := rapid.IntRange(0, 30).Draw(t, "action")
			if action%2 == 0 {
				list.add(&queue, []byte(id), tag)
				model = append(model, delivery{queue, id, tag})
				continue
			}
			multiple := action == 15
			got, ok := list.take([]byte(queue), []byte(id), multiple)
			i := slices.IndexFunc(model, func(d delivery) bool { return d.queue == queue && d.id == id })
			switch {
			case ok != (i >= 0) || ok && got != model[i].tag:
				t.Fatalf("got %d, %t; want entry %d of %v", got, ok, i, model)
			case ok && multiple:
				model = model[i+1:]
			case ok:
				model = slices.Delete(model, i, i+1)
			}
		}
	})
}

// A search from the front would take minutes.
func TestManyReceiptsAreSettledNewestFirst(t *testing.T) {
	const count = 200_000
	var list receiptList
	var ids placeID
	queue := "q"
	for tag := range uint64(count) {
		list.add(&queue, ids.of(1, tag), tag)
	}
	for want := uint64(count); want > 0; want-- {
		if tag, ok := list.take([]byte(queue), ids.of(1, want-1), false); !ok || tag != want-1 {
			t.Fatalf("got %d, %t; want %d", tag, ok, want-1)
		}
	}
}

func TestIDsAreDistinctUUIDs(t *testing.T) {
	form := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$`)
	seen := make(map[string]bool)
	check := func(id []byte) {
		if seen[string(id)] || !form.Match(id) {
			t.Fatalf("%s is repeated or malformed", id)
		}
		seen[string(id)] = true
	}
	var sources [2]uuidSource
	sources[0].id.set(1, 1<<48-100) // its last group is about to run over
	var counting placeID
	for log := range uint64(2) {
		for _, first := range []uint64{0, 1<<48 - 100, 1<<60 - 100} {
			for seq := first; seq < first+300; seq++ {
				check(sources[log].current())
				sources[log].advance()
				id := counting.of(log, seq)
				if check(id); string(id) != string(new(placeID).of(log, seq)) {
					t.Fatalf("%s depends on the message before", id)
				}
			}
		}
	}
}

func TestKeyGrammar(t *testing.T) {
	for key, rules := range map[string][2]string{ // as a binding key, and as a routing key
		"": {}, "a": {}, "A_9.z": {},
		"*.*": {"", "only a binding"}, "#": {"", "only a binding"}, "#.a.*.b.#": {"", "only a binding"},
		"#.#": {"next to", "only a binding"}, "a.#.*": {"next to", "only a binding"}, "*.#.a": {"next to", "only a binding"},
		"a*": {"whole words", "only a binding"}, "##": {"whole words", "only a binding"},
		"a..b": {"empty", "empty"}, ".": {"empty", "empty"}, "a.": {"empty", "empty"},
		"a-b": {"A-Z", "A-Z"}, "é": {"A-Z", "A-Z"},
	} {
		for i, want := range rules {
			if got := brokenKeyRule([]byte(key), i == 0); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%q, wildcards %t: got %q, want %q", key, i == 0, got, want)
			}
		}
	}
}
