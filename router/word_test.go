package router

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSplitFindsTheWordsBetweenDots(t *testing.T) {
	// Beside the dot are the bytes that a bitwise search might take for one.
	keys := rapid.SliceOfN(rapid.SampledFrom([]byte("ab./-\x00\xae\xff")), 1, 40)
	seed := newWordSeed()
	rapid.Check(t, func(t *rapid.T) {
		key := keys.Draw(t, "key")
		var got []string
		for _, w := range seed.split(nil, key) {
			if w.isLong() {
				got = append(got, string(w.in(key)))
			} else {
				got = append(got, string(binary.LittleEndian.AppendUint64(nil, uint64(w.word))[:w.word>>56]))
			}
			if w != seed.hash(w.word, key) {
				t.Fatalf("word %q has two hashes", got[len(got)-1])
			}
		}
		if want := strings.Split(string(key), "."); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestWordsWithEqualHashesStayApart(t *testing.T) {
	r := NewTopic()
	key := []byte("a.b.a\x00..long word.long wore.long word!")
	words := r.seed.split(nil, key)
	want := make(map[string]nodeID)
	name := func(parent nodeID, i int) string { return fmt.Sprintf("word %d under node %d", i, parent) }
	for parent := range nodeID(3) {
		for i, w := range words {
			// Zero is also the same edge hash under every parent.
			w.hash = 0
			want[name(parent, i)] = r.addChild(parent, w, key)
		}
	}
	for parent := range nodeID(4) {
		for i, w := range words {
			w.hash = 0
			if got := r.literalChild(parent, w, key); got != want[name(parent, i)] {
				t.Errorf("%s: got node %d, want %d", name(parent, i), got, want[name(parent, i)])
			}
		}
	}
}
