package admin

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
)

func FuzzAppendJSONAgreesWithMarshal(f *testing.F) {
	for i, text := range []string{"", "orders ~", "<", ">", "&", `"`, `\`, "\n", "\x7f", "\xff", "é\u2028"} {
		f.Add(text, int64(i-5)<<60, float64(i)/3)
	}
	f.Add("", int64(0), math.NaN())
	f.Fuzz(func(t *testing.T, text string, n int64, x float64) {
		inner := dict{text: text, "int": int(n), "int64": n, "bool": n > 0, "float": x, "null": null, "nil": nil, "none": dict(nil)}
		value := dict{text + "!": inner, "list": shaped{inner, {}, nil}, "empty": shaped{}, "other": []any{text, floatForm(x)}}
		want, wantErr := json.Marshal(value)
		got, err := appendJSON(nil, value)
		if (err != nil) != (wantErr != nil) || !bytes.Equal(got, want) {
			t.Errorf("got %s, %v; want %s, %v", got, err, want, wantErr)
		}
	})
}
