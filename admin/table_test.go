package admin

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/codec"
)

func FuzzATableFromJSONIsValidAndSurvivesAnotherTrip(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"b":1.0,"c":[true,"é",{"d":-1e300}],"":{}}`, `[]`, `[1]`, `null`, `{"a":null}`, `{"a":9223372036854775808}`, `{"a":1e999}`,
		`{"` + strings.Repeat("k", 256) + `":1}`,
		`{"a":` + strings.Repeat("[", codec.MaxTableDepth-1) + strings.Repeat("]", codec.MaxTableDepth-1) + "}",
		`{"a":` + strings.Repeat("[", codec.MaxTableDepth) + strings.Repeat("]", codec.MaxTableDepth) + "}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var first, second table
		if json.Unmarshal(text, &first) != nil {
			return
		}
		must(t, codec.Table(first).Validate())
		again, err := json.Marshal(first)
		must(t, err)
		if must(t, json.Unmarshal(again, &second)); !bytes.Equal(first, second) {
			t.Errorf("%s has become %s", text, again)
		}
	})
}

func TestWhatJSONHasNoTypeForIsStillShown(t *testing.T) {
	got, err := json.Marshal(table(codec.Table(nil).
		AppendValue("bytes", codec.BytesValue([]byte{0xFF})).AppendValue("decimal", codec.DecimalValue(codec.Decimal{Scale: 2, Unscaled: -105})).
		AppendValue("nan", codec.FloatValue(math.NaN())).AppendValue("time", codec.TimestampValue(7)).AppendValue("void", codec.Value{})))
	if want := `{"bytes":"Not UTF-8, base64 is: /w==","decimal":-1.05,"nan":"NaN","time":7,"void":"undefined"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
