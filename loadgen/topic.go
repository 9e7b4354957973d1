package loadgen

import (
	"strconv"
	"strings"
)

// Topic binding i takes the four shapes in turn:
//
//	a.b.*.*    a.b.#    *.b.*.d    #.b.*.d
//
// Bindings share their b with many others of every shape, so a match must try
// several branches. What tells them apart is the pair of b and a, or of b and d.
// A key fills each wildcard with a word that no pattern has, and therefore
// matches only the binding that it was made for.
const (
	topicShapes     = 4
	topicSharedWord = 100 // how many different words stand for b
	topicWordDigits = 4   // in base 36, enough for maxTopicKeys
)

func topicPattern(binding int) string {
	a, b, d := topicWords(binding)
	return [topicShapes]string{
		a + "." + b + ".*.*",
		a + "." + b + ".#",
		"*." + b + ".*." + d,
		"#." + b + ".*." + d,
	}[binding%topicShapes]
}

// topicKey makes a key for a binding. Different serials give different keys.
func topicKey(binding, serial int) string {
	a, b, d := topicWords(binding)
	if binding%topicShapes < 2 {
		d = topicWord("y", serial)
	} else {
		a = topicWord("x", serial)
	}
	return a + "." + b + "." + topicWord("c", serial) + "." + d
}

func topicWords(binding int) (a, b, d string) {
	group, shape := binding/topicShapes, binding%topicShapes
	own := group/topicSharedWord*topicShapes + shape
	return topicWord("a", own), topicWord("b", group%topicSharedWord), topicWord("d", own)
}

func topicWord(letter string, n int) string {
	digits := strconv.FormatInt(int64(n), 36)
	return letter + strings.Repeat("0", topicWordDigits-len(digits)) + digits
}
