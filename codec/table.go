package codec

import "iter"

// MaxTableDepth is how deeply tables and arrays may nest, counting the
// outermost table. It bounds the stack that a peer's input can use.
const MaxTableDepth = 128

// Table is a field table's encoded entries, without the length that precedes
// them on the wire. Each entry is:
//
//	| name length (1) | name | kind (1) | value |
//
// A nil Table is empty. The Append methods return the longer table, as the
// built-in append does, and do not look for an entry of the same name.
//
// The tables in decoded methods and properties are valid. Reading one that is
// not is safe, and ends at the first malformed entry.
type Table []byte

// Array is a field array's encoded values, each a kind and then the value,
// without the length that precedes them on the wire.
type Array []byte

// Validate checks every entry at every depth, in time linear in len(t).
func (t Table) Validate() error {
	if len(t) == 0 {
		return nil
	}
	return validateFields(t, KindTable, 1)
}

// validateFields checks the inside of a table or an array at the given depth.
func validateFields(b []byte, container Kind, depth int) error {
	if depth > MaxTableDepth {
		return Errorf(SyntaxError, "field tables and arrays are nested more than %d deep", MaxTableDepth)
	}
	for len(b) > 0 {
		var name []byte
		if container == KindTable {
			var ok bool
			if name, b, ok = cutShortString(b); !ok {
				return Errorf(SyntaxError, "field table ends in the name of a field")
			}
		}
		v, rest, ok := cutValue(b)
		if !ok {
			return errMalformedValue(b, container, name)
		}
		if v.kind == KindTable || v.kind == KindArray {
			if err := validateFields(v.data, v.kind, depth+1); err != nil {
				return err
			}
		}
		b = rest
	}
	return nil
}

// errMalformedValue explains why cutValue refused b.
func errMalformedValue(b []byte, container Kind, name []byte) error {
	what := "an element of a field array"
	if container == KindTable {
		what = "table field '" + string(name) + "'"
	}
	if len(b) > 0 && !Kind(b[0]).known() {
		return Errorf(SyntaxError, "%s has the unknown type %q", what, b[0])
	}
	return Errorf(SyntaxError, "%s is cut short", what)
}

// All iterates over the names and values, in their encoded order.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for b := []byte(t); len(b) > 0; {
			name, rest, _ := cutShortString(b)
			v, rest, ok := cutValue(rest)
			if !ok || !yield(name, v) {
				return
			}
			b = rest
		}
	}
}

// Get returns the value of the first entry with the given name.
func (t Table) Get(name string) (Value, bool) {
	for n, v := range t.All() {
		if string(n) == name {
			return v, true
		}
	}
	return Value{}, false
}

// AppendValue appends an entry of any kind.
func (t Table) AppendValue(name string, v Value) Table {
	return appendValue(appendShortString(t, name), v)
}

// AppendString appends an entry of [KindString].
func (t Table) AppendString(name, s string) Table {
	return Table(Array(appendShortString(t, name)).AppendString(s))
}

// AppendBool appends an entry of [KindBool].
func (t Table) AppendBool(name string, b bool) Table { return t.AppendValue(name, BoolValue(b)) }

// AppendInt appends an entry of [KindInt64].
func (t Table) AppendInt(name string, n int64) Table { return t.AppendValue(name, IntValue(n)) }

// AppendArray appends an entry of [KindArray].
func (t Table) AppendArray(name string, a Array) Table { return t.AppendValue(name, ArrayValue(a)) }

// AppendTable appends an entry of [KindTable].
func (t Table) AppendTable(name string, nested Table) Table {
	return t.AppendValue(name, TableValue(nested))
}

// All iterates over the values.
func (a Array) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for b := []byte(a); len(b) > 0; {
			v, rest, ok := cutValue(b)
			if !ok || !yield(v) {
				return
			}
			b = rest
		}
	}
}

// AppendValue appends a value of any kind.
func (a Array) AppendValue(v Value) Array { return appendValue(a, v) }

// AppendString appends a value of [KindString].
func (a Array) AppendString(s string) Array {
	return appendLongString(append(a, byte(KindString)), s)
}
