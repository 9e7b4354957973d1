package broker

import (
	"fmt"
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
	var ids Speller
	queue := "q"
	for tag := range uint64(count) {
		list.add(&queue, ids.text(uuid{1, tag}), tag)
	}
	for want := uint64(count); want > 0; want-- {
		if tag, ok := list.take([]byte(queue), ids.text(uuid{1, want - 1}), false); !ok || tag != want-1 {
			t.Fatalf("got %d, %t; want %d", tag, ok, want-1)
		}
	}
}

func TestIDsAreSpelledTheSameWhateverCameBefore(t *testing.T) {
	starts := rapid.OneOf(rapid.Uint64(), rapid.SampledFrom([]uint64{0, 1<<32 - 3, 1<<48 - 3, 1<<60 - 3}))
	rapid.Check(t, func(t *rapid.T) {
		var s Speller
		for range 5 {
			id := uuid{starts.Draw(t, "high"), starts.Draw(t, "low")}
			for _, step := range rapid.SliceOfN(rapid.Uint64Range(0, 2), 1, 8).Draw(t, "steps") {
				d := fmt.Sprintf("%015x%015x", id.high&(1<<60-1), id.low&(1<<60-1))
				want := d[:8] + "-" + d[8:12] + "-8" + d[12:15] + "-8" + d[15:18] + "-" + d[18:]
				if got := string(s.text(id)); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
				id.low += step
			}
		}
	})
}

func TestIDsAreDistinct(t *testing.T) {
	var s Speller
	var channels [2]uuid
	seen := make(map[string]bool)
	for log := range uint64(2) {
		for _, first := range []uint64{0, 1<<48 - 100, 1<<60 - 100} {
			for seq := first; seq < first+300; seq++ {
				for _, id := range []uuid{channels[log].next(), uuidOfPlace(log, seq)} {
					text := string(s.text(id))
					if seen[text] {
						t.Fatalf("%s is repeated", text)
					}
					seen[text] = true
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
