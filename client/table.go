package client

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/leveretmq/leveret/codec"
)

// A Table is headers or arguments. A value may be nil, a bool, an integer, a float,
// a string, a []byte, a time.Time, a Decimal, a Table or map[string]any, or a slice
// of these. Integers arrive as int64, floats as float64, and slices as []any.
type Table map[string]any

// A Decimal is the number Unscaled / 10^Scale.
type Decimal = codec.Decimal

// An encoder turns a program's values into the protocol's, and keeps the first fault.
type encoder struct{ err error }

func (e *encoder) fail(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
	}
}

func (e *encoder) checkName(s string) {
	if len(s) > codec.MaxShortString {
		e.fail("%q... is longer than %d bytes", s[:32], codec.MaxShortString)
	}
}

// name returns nil for the empty string, which as a property means absent.
func (e *encoder) name(s string) []byte {
	if e.checkName(s); s == "" {
		return nil
	}
	return []byte(s)
}

func (e *encoder) table(t Table) codec.Table { return e.nestedTable(t, 1) }

func (e *encoder) nestedTable(t Table, depth int) (encoded codec.Table) {
	if len(t) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t)) { // so that equal tables have equal bytes
		e.checkName(name)
		encoded = encoded.AppendValue(name, e.value(t[name], depth))
	}
	return encoded
}

func (e *encoder) value(value any, depth int) codec.Value {
	if depth > codec.MaxTableDepth {
		e.fail("tables are nested more than %d deep", codec.MaxTableDepth)
	}
	if e.err != nil {
		return codec.Value{}
	}
	switch v := value.(type) {
	case nil:
		return codec.Value{}
	case bool:
		return codec.BoolValue(v)
	case string:
		return codec.StringValue([]byte(v))
	case []byte:
		return codec.BytesValue(v)
	case time.Time:
		return codec.TimestampValue(uint64(v.Unix()))
	case time.Duration:
		e.fail("a time.Duration in a table has no unit; use its Milliseconds")
	case Decimal:
		return codec.DecimalValue(v)
	case Table:
		return codec.TableValue(e.nestedTable(v, depth+1))
	case map[string]any:
		return codec.TableValue(e.nestedTable(v, depth+1))
	}
	switch v := reflect.ValueOf(value); { // for the many kinds of number and slice
	case v.CanInt():
		return codec.IntValue(v.Int())
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return codec.IntValue(int64(v.Uint()))
	case v.CanFloat():
		return codec.FloatValue(v.Float())
	case v.Kind() == reflect.Slice:
		var array codec.Array
		for i := range v.Len() {
			array = array.AppendValue(e.value(v.Index(i).Interface(), depth+1))
		}
		return codec.ArrayValue(array)
	}
	e.fail("a table cannot hold this %T", value)
	return codec.Value{}
}

func decodeTable(encoded codec.Table) Table {
	if encoded == nil {
		return nil
	}
	t := make(Table)
	for name, v := range encoded.All() {
		t[string(name)] = decodeValue(v)
	}
	return t
}

func decodeValue(v codec.Value) any {
	if b, ok := v.Bytes(); v.Kind() == codec.KindString {
		return string(b)
	} else if ok {
		return b
	} else if n, ok := v.Int(); ok {
		return n
	} else if f, ok := v.Float(); ok {
		return f
	} else if b, ok := v.Bool(); ok {
		return b
	} else if d, ok := v.Decimal(); ok {
		return d
	} else if seconds, ok := v.Timestamp(); ok {
		return time.Unix(int64(seconds), 0)
	} else if t, ok := v.Table(); ok {
		return decodeTable(t)
	} else if array, ok := v.Array(); ok {
		values := []any{}
		for element := range array.All() {
			values = append(values, decodeValue(element))
		}
		return values
	}
	return nil
}
