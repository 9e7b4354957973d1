package codec

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// values generates values of every kind, nested up to depth.
func values(depth int) *rapid.Generator[Value] {
	var choices []Kind
	for i := range kinds {
		if k := Kind(i); k.known() && (depth > 0 || k != KindTable && k != KindArray) {
			choices = append(choices, k)
		}
	}
	return rapid.Custom(func(t *rapid.T) Value {
		kind := rapid.SampledFrom(choices).Draw(t, "kind")
		switch size := kinds[kind].size; {
		case kind == KindTable:
			return TableValue(tables(depth-1).Draw(t, "table"))
		case kind == KindArray:
			var a Array
			for _, v := range rapid.SliceOfN(values(depth-1), 0, 3).Draw(t, "elements") {
				a = a.AppendValue(v)
			}
			return ArrayValue(a)
		case size == prefixed:
			return Value{rapid.SliceOf(rapid.Byte()).Draw(t, "data"), kind}
		default:
			return Value{rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "data"), kind}
		}
	})
}

// tables generates valid, non-nil tables whose names are distinct.
func tables(depth int) *rapid.Generator[Table] {
	return rapid.Custom(func(t *rapid.T) Table {
		table := Table{}
		for _, name := range rapid.SliceOfNDistinct(rapid.StringN(0, 4, -1), 0, 4, rapid.ID).Draw(t, "names") {
			table = table.AppendValue(name, values(depth).Draw(t, "value"))
		}
		return table
	})
}

// readings returns the result of each accessor that accepts v.
func readings(v Value) (all []any) {
	add := func(x any, ok bool) {
		if ok {
			all = append(all, x)
		}
	}
	add(v.Bool())
	add(v.Int())
	add(v.Float())
	add(v.Decimal())
	add(v.Timestamp())
	add(v.Bytes())
	add(v.Array())
	add(v.Table())
	return all
}

// parseValue returns the value that has the given wire form.
func parseValue(t *testing.T, wire string) Value {
	t.Helper()
	table := Table("\x01k" + wire)
	v, ok := table.Get("k")
	if err := table.Validate(); err != nil || !ok {
		t.Fatalf("value %q: found %v, error %v", wire, ok, err)
	}
	return v
}

func TestEveryKindIsReadByOneAccessor(t *testing.T) {
	for wire, want := range map[string][]any{
		"t\x01":                             {true},
		"t\x00":                             {false},
		"b\xff":                             {int64(-1)},
		"B\xff":                             {int64(255)},
		"s\xff\xfe":                         {int64(-2)},
		"u\xff\xfe":                         {int64(65534)},
		"I\xff\xff\xff\xfd":                 {int64(-3)},
		"i\xff\xff\xff\xfd":                 {int64(4294967293)},
		"l\xff\xff\xff\xff\xff\xff\xff\xfc": {int64(-4)},
		"L\x00\x00\x00\x01\x00\x00\x00\x00": {int64(1 << 32)},
		"f\x3f\xc0\x00\x00":                 {1.5},
		"d\xc0\x04\x00\x00\x00\x00\x00\x00": {-2.5},
		"D\x02\x00\x00\x01\x3a":             {Decimal{Scale: 2, Unscaled: 314}},
		"T\x00\x00\x00\x00\x00\x00\x01\x00": {uint64(256)},
		"S\x00\x00\x00\x02hi":               {[]byte("hi")},
		"x\x00\x00\x00\x01\x00":             {[]byte{0}},
		"A\x00\x00\x00\x03Vt\x01":           {Array("Vt\x01")},
		"F\x00\x00\x00\x03\x01nV":           {Table("\x01nV")},
		"V":                                 nil,
	} {
		v := parseValue(t, wire)
		if got := readings(v); !reflect.DeepEqual(got, want) || v.Kind() != Kind(wire[0]) {
			t.Errorf("%q reads as %v %v, want %v", wire, v.Kind(), got, want)
		}
	}
}

func TestBuiltTableReadsBackInOrder(t *testing.T) {
	nested, array := Table{}.AppendBool("n", false), Array{}.AppendString("e")
	table := Table{}.AppendString("a", "s").AppendBool("b", true).AppendInt("c", -7).
		AppendTable("d", nested).AppendArray("e", array).
		AppendValue("f", FloatValue(0.5)).AppendValue("g", DecimalValue(Decimal{1, -5})).
		AppendValue("h", TimestampValue(9)).AppendValue("i", BytesValue([]byte{1})).AppendValue("j", Value{})
	if err := table.Validate(); err != nil {
		t.Fatal(err)
	}
	var names []byte
	var got []any
	for name, v := range table.All() {
		names, got = append(names, name...), append(got, readings(v)...)
	}
	want := []any{[]byte("s"), true, int64(-7), nested, array, 0.5, Decimal{1, -5}, uint64(9), []byte{1}}
	if string(names) != "abcdefghij" || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s %v, want %v", names, got, want)
	}
	if _, ok := table.Get("n"); ok {
		t.Error("Get found a name of the nested table")
	}
}

func TestMalformedTablesAreRefused(t *testing.T) {
	for table, text := range map[string]string{
		"\x05ab":                       "ends in the name",
		"\x01k":                        "field 'k' is cut short",
		"\x01kI\x00\x00":               "field 'k' is cut short",
		"\x01kS\x00\x00":               "field 'k' is cut short",
		"\x01kS\xff\xff\xff\xffabc":    "field 'k' is cut short",
		"\x01kZ":                       "field 'k' has the unknown type 'Z'",
		"\x01kA\x00\x00\x00\x01Z":      "array has the unknown type 'Z'",
		"\x01kF\x00\x00\x00\x03\x01nt": "field 'n' is cut short",
	} {
		checkError(t, Table(table).Validate(), SyntaxError, text)
	}
}

func TestNestingIsLimited(t *testing.T) {
	for _, wrap := range []func(Value) Value{
		func(v Value) Value { return TableValue(Table{}.AppendValue("k", v)) },
		func(v Value) Value { return ArrayValue(Array{}.AppendValue(v)) },
	} {
		var v Value
		for range MaxTableDepth - 1 {
			v = wrap(v)
		}
		if err := (Table{}).AppendValue("k", v).Validate(); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		checkError(t, Table{}.AppendValue("k", wrap(v)).Validate(), SyntaxError, "nested more than")
	}
}

func TestEqualIgnoresWidthAndOrder(t *testing.T) {
	for _, tc := range []struct {
		a, b string
		want bool
	}{
		{"b\x05", "l\x00\x00\x00\x00\x00\x00\x00\x05", true},
		{"b\xff", "s\xff\xff", true},
		{"b\xff", "B\xff", false},
		{"t\x01", "t\x02", true},
		{"t\x01", "b\x01", false},
		{"f\x3f\xc0\x00\x00", "d\x3f\xf8\x00\x00\x00\x00\x00\x00", true},
		{"f\x00\x00\x00\x00", "I\x00\x00\x00\x00", false},
		{"S\x00\x00\x00\x01a", "S\x00\x00\x00\x01b", false},
		{"S\x00\x00\x00\x01a", "x\x00\x00\x00\x01a", false},
		{"V", "S\x00\x00\x00\x00", false},
		{"A\x00\x00\x00\x00", "F\x00\x00\x00\x00", false},
		{"A\x00\x00\x00\x02b\x01", "A\x00\x00\x00\x03u\x00\x01", true},
		{"A\x00\x00\x00\x03Vb\x01", "A\x00\x00\x00\x03b\x01V", false},
		{"F\x00\x00\x00\x07\x01aV\x01bb\x01", "F\x00\x00\x00\x07\x01bB\x01\x01aV", true},
	} {
		a, b := parseValue(t, tc.a), parseValue(t, tc.b)
		sameBytes := bytes.Equal(Table("\x01k"+tc.a).Canonical(), Table("\x01k"+tc.b).Canonical())
		if a.Equal(b) != tc.want || b.Equal(a) != tc.want || sameBytes != tc.want {
			t.Errorf("%q and %q: Equal is %v and %v, same canonical form is %v; want %v",
				tc.a, tc.b, a.Equal(b), b.Equal(a), sameBytes, tc.want)
		}
	}
}

func TestCanonicalFormIgnoresOrderAndKeepsValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := tables(3).Draw(t, "table")
		canonical := table.Canonical()
		var entries []Table
		for name, v := range table.All() {
			entries = append(entries, Table{}.AppendValue(string(name), v))
			if got, ok := canonical.Get(string(name)); !ok || !got.Equal(v) {
				t.Fatalf("%q is %v, want %v", name, got, v)
			}
		}
		shuffled := slices.Concat(rapid.Permutation(entries).Draw(t, "order")...)
		clear(table)
		if got := shuffled.Canonical(); !bytes.Equal(got, canonical) {
			t.Fatalf("got %q, want %q", got, canonical)
		}
	})
}

func TestFirstOfDuplicateNamesWins(t *testing.T) {
	table := Table{}.AppendInt("k", 2).AppendInt("a", 0).AppendInt("k", 1)
	for _, table := range []Table{table, table.Canonical()} {
		if v, _ := table.Get("k"); !v.Equal(IntValue(2)) {
			t.Errorf("%q gives %v", table, readings(v))
		}
	}
}
