package router

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveretmq/leveret/codec"
)

// table makes a table of names and values: an int, a string or a codec.Value.
func table(entries ...any) (t codec.Table) {
	for entry := range slices.Chunk(entries, 2) {
		switch name := entry[0].(string); v := entry[1].(type) {
		case int:
			t = t.AppendInt(name, int64(v))
		case string:
			t = t.AppendString(name, v)
		case codec.Value:
			t = t.AppendValue(name, v)
		}
	}
	return t
}

// wire returns the value with these bytes, the first of which is its kind.
func wire(encoded string) codec.Value {
	v, _ := codec.Table("\x00" + encoded).Get("")
	return v
}

var void codec.Value

func TestHeadersMatchAsRabbitMQDoes(t *testing.T) {
	const mode = matchArgument
	one, nested := table("a", 1), codec.TableValue(table("b", 1, "a", wire("b\x01")))
	for name, test := range map[string]struct {
		arguments, headers codec.Table
		want               bool
	}{
		"all of nothing":          {nil, nil, true},
		"any of nothing":          {table(mode, "any"), one, false},
		"all by default":          {table("a", 1, "b", 1), one, false},
		"any":                     {table(mode, "any", "a", 1, "b", 1), one, true},
		"all skips x-":            {table("x-a", 1), nil, true},
		"any skips x-":            {table(mode, "any", "x-a", 1), table("x-a", 1), false},
		"all-with-x":              {table(mode, "all-with-x", "x-a", 1), nil, false},
		"any-with-x":              {table(mode, "any-with-x", "x-a", 1), table("x-a", 1), true},
		"x-match is no condition": {table(mode, "any-with-x"), table(mode, "any-with-x"), false},
		"first x-match":           {table(mode, "any", mode, "all"), nil, false},
		"void is presence":        {table("a", void), one, true},
		"void is not absence":     {table("a", void), nil, false},
		"void header":             {one, table("a", void), false},
		"integer widths":          {one, table("a", wire("B\x01")), true},
		"float widths":            {table("a", codec.FloatValue(1)), table("a", wire("f\x3f\x80\x00\x00")), true},
		"integer and float":       {one, table("a", codec.FloatValue(1)), false},
		"integer and string":      {one, table("a", "1"), false},
		"string and bytes":        {table("a", "1"), table("a", codec.BytesValue([]byte("1"))), true},
		"any true byte":           {table("a", wire("t\x01")), table("a", wire("t\x02")), true},
		"timestamp argument":      {table("a", codec.TimestampValue(1)), one, true},
		"timestamp header":        {table("a", 1000), table("a", codec.TimestampValue(1)), true},
		"equal timestamps":        {table("a", codec.TimestampValue(1)), table("a", codec.TimestampValue(1)), false},
		"nested table":            {table("a", nested), table("a", nested), true},
		"last header counts":      {one, table("a", 2, "a", 1), true},
		"first header does not":   {one, table("a", 1, "a", 2), false},
		"all of two values":       {table("a", 1, "a", 2), table("a", 1, "a", 2), false},
		"any of two values":       {table(mode, "any", "a", 1, "a", 2), table("a", 2), true},
	} {
		r := NewHeaders()
		r.Bind(test.arguments.Canonical(), 7)
		var m Matches
		if r.Route(test.headers, &m); (m.Hits() > 0) != test.want {
			t.Errorf("%s: matched %v", name, m.List())
		}
	}
}

func TestABadMatchModeIsRefusedInRabbitMQsWords(t *testing.T) {
	const modes, longstr = "; expected all, any, all-with-x, or any-with-x", "; expected longstr"
	for want, value := range map[string]any{
		`value <<"foo">>` + modes:                 "foo",
		`value <<>>` + modes:                      "",
		`type long (value 1)` + longstr:           1,
		`type void (value undefined)` + longstr:   void,
		`type bool (value true)` + longstr:        codec.BoolValue(true),
		`type double (value 1.0)` + longstr:       codec.FloatValue(1),
		`type binary (value <<"all">>)` + longstr: codec.BytesValue([]byte("all")),
	} {
		if err := CheckHeadersBinding(table(matchArgument, value)); fmt.Sprint(err) != "Invalid x-match field "+want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func naiveHeadersMatch(arguments, headers codec.Table) bool {
	last := map[string]codec.Value{}
	for name, v := range headers.All() {
		last[string(name)] = v
	}
	modeValue, _ := arguments.Get(matchArgument)
	mode, _ := modeValue.Bytes()
	var met []bool
	for name, want := range arguments.All() {
		if string(name) == matchArgument || strings.HasPrefix(string(name), "x-") && !strings.HasSuffix(string(mode), "-x") {
			continue
		}
		got, present := last[string(name)]
		met = append(met, present && (want.Kind() == codec.KindVoid || want.Equal(got)))
	}
	if strings.HasPrefix(string(mode), "any") {
		return slices.Contains(met, true)
	}
	return !slices.Contains(met, false)
}

func drawTable(t *rapid.T, names string, maxEntries int) (entries codec.Table) {
	values := []codec.Value{
		void, codec.IntValue(1), wire("b\x01"), codec.StringValue(nil), codec.BoolValue(true),
		codec.TableValue(table("a", 1)), codec.TableValue(table("a", wire("b\x01"))),
	}
	for range rapid.IntRange(0, maxEntries).Draw(t, "entries") {
		name := rapid.SampledFrom(strings.Fields(names)).Draw(t, "name")
		entries = entries.AppendValue(name, rapid.SampledFrom(values).Draw(t, "value"))
	}
	return entries
}

func TestHeadersAgreeWithNaiveMatcher(t *testing.T) {
	const names = "a b x-a c d e f g h i j k"
	modes := rapid.SampledFrom([]string{"all", "any", "all-with-x", "any-with-x"})
	rapid.Check(t, func(t *rapid.T) {
		r := NewHeaders()
		var bindings []headersBinding
		var m Matches
		draw := func(t *rapid.T) headersBinding {
			if len(bindings) > 0 && rapid.Bool().Draw(t, "known") {
				return rapid.SampledFrom(bindings).Draw(t, "binding")
			}
			arguments := drawTable(t, names, 4).AppendString(matchArgument, modes.Draw(t, "mode"))
			return headersBinding{string(arguments.Canonical()), Dest(rapid.IntRange(0, 20).Draw(t, "dest"))}
		}
		bind := func(t *rapid.T) {
			b := draw(t)
			r.Bind(codec.Table(b.arguments), b.dest)
			bindings = append(bindings, b)
		}
		t.Repeat(map[string]func(*rapid.T){
			"bind": bind, "bind more": bind,
			"unbind": func(t *rapid.T) {
				b := draw(t)
				r.Unbind(codec.Table(b.arguments), b.dest)
				if i := slices.Index(bindings, b); i >= 0 {
					bindings = slices.Delete(bindings, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				headers := drawTable(t, names, 40)
				var want []Dest
				for _, b := range bindings {
					if naiveHeadersMatch(codec.Table(b.arguments), headers) {
						want = append(want, b.dest)
					}
				}
				slices.Sort(want)
				m.Reset()
				r.Route(headers, &m)
				if got := slices.Sorted(slices.Values(m.List())); !slices.Equal(got, slices.Compact(want)) {
					t.Fatalf("got %v, want %v", got, want)
				}
			},
		})
		for _, b := range bindings {
			r.Unbind(codec.Table(b.arguments), b.dest)
		}
		if !r.root.dests.empty() || r.root.children.entries != nil || r.conditions.headers.entries != nil || r.bindings.entries != nil {
			t.Fatalf("left over: %+v", r)
		}
	})
}

func TestHeadersWorkDoesNotGrowWithBindingsThatShareAHeader(t *testing.T) {
	r := NewHeaders()
	for i := range 10_000 {
		r.Bind(table("app", "shop", "region", i/100, "tenant", i%100), Dest(i))
	}
	headers := table("tenant", wire("b\x07"), "trace", codec.TableValue(table("a", 1)), "region", 3, "app", "shop")
	var m Matches
	allocations := testing.AllocsPerRun(10, func() {
		m.Reset()
		r.Route(headers, &m)
	})
	if !slices.Equal(m.List(), []Dest{307}) || m.headers.steps > 6 || allocations > 0 {
		t.Errorf("matched %v in %d steps, with %v allocations", m.List(), m.headers.steps, allocations)
	}
}

func TestHeadersWorkIsLinearInALongBinding(t *testing.T) {
	const conditions = 5000
	var long codec.Table
	for i := range conditions {
		long = long.AppendInt(fmt.Sprint(i), 1)
	}
	r := NewHeaders()
	r.Bind(long.Canonical(), 1)
	var m Matches
	if r.Route(long, &m); m.Hits() != 1 || m.headers.steps > 2*conditions {
		t.Errorf("%d hits in %d steps", m.Hits(), m.headers.steps)
	}
}
