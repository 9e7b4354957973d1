package metrics

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/leveretmq/leveret/segment/journal"
)

func TestLabelValuesAreUTF8AndKeepNamesApart(t *testing.T) {
	name := rapid.SliceOfN(rapid.SampledFrom([]string{"\xff", "\xef", "\xbf", "\xbd", "\uFFFD", "FF", "EF", "é"}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		names := make(map[string]string)
		for _, parts := range rapid.SliceOfN(name, 50, 50).Draw(t, "names") {
			text := strings.Join(parts, "")
			label := labelValue(text)
			if other, taken := names[label]; !utf8.ValidString(label) || taken && other != text {
				t.Fatalf("%q became %q, which %q has", text, label, other)
			}
			names[label] = text
		}
	})
}

func TestAHistogramIsCumulativeAndInSeconds(t *testing.T) {
	h := journal.Histogram{Sum: 100_001_500}
	h.Counts[9], h.Counts[10], h.Counts[len(h.Counts)-1] = 1, 2, 1
	var s Scrape
	var text strings.Builder
	s.histogram("h", "", &h, 1e6)
	if err := s.write(&text); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		`bucket{le="0.000256"} 0`, `bucket{le="0.000512"} 1`, `bucket{le="0.001024"} 3`, `bucket{le="16.777216"} 3`,
		`bucket{le="+Inf"} 4`, "sum 100.0015", "count 4",
	} {
		if !strings.Contains(text.String(), "leveret_h_"+line+"\n") {
			t.Errorf("%s is not in\n%s", line, &text)
		}
	}
}
