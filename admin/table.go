package admin

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/leveretmq/leveret/codec"
)

// A table is a field table that is read from and written to JSON as RabbitMQ does it.
type table codec.Table

// MarshalJSON implements json.Marshaler.
func (t table) MarshalJSON() ([]byte, error) { return json.Marshal(tableForm(codec.Table(t))) }

// UnmarshalJSON implements json.Unmarshaler. Old exports write an empty table as [].
func (t *table) UnmarshalJSON(text []byte) error {
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&parsed); err != nil {
		return err
	}
	fields, isObject := parsed.(map[string]any)
	if list, isList := parsed.([]any); !isObject && parsed != nil && (!isList || len(list) > 0) {
		return badRequest("arguments and headers must be JSON objects")
	}
	made, err := tableOf(fields, 1)
	*t = table(made)
	return err
}

func tableOf(fields map[string]any, depth int) (t codec.Table, _ error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if len(name) > codec.MaxShortString {
			return nil, badRequest(fmt.Sprintf("the key %.40q is longer than %d bytes", name, codec.MaxShortString))
		}
		v, err := valueOf(fields[name], depth)
		if err != nil {
			return nil, err
		}
		t = t.AppendValue(name, v)
	}
	return t, nil
}

// valueOf converts JSON that was decoded with UseNumber, and is inside depth tables and arrays.
func valueOf(parsed any, depth int) (codec.Value, error) {
	switch parsed := parsed.(type) {
	case nil:
		return codec.Value{}, badRequest("null_not_allowed")
	case bool:
		return codec.BoolValue(parsed), nil
	case string:
		return codec.StringValue([]byte(parsed)), nil
	case json.Number:
		return numberOf(parsed)
	}
	if depth >= codec.MaxTableDepth {
		return codec.Value{}, badRequest(fmt.Sprintf("objects and arrays are nested more than %d deep", codec.MaxTableDepth))
	}
	if fields, ok := parsed.(map[string]any); ok {
		t, err := tableOf(fields, depth+1)
		return codec.TableValue(t), err
	}
	var array codec.Array
	list, _ := parsed.([]any)
	for _, element := range list {
		v, err := valueOf(element, depth+1)
		if err != nil {
			return v, err
		}
		array = array.AppendValue(v)
	}
	return codec.ArrayValue(array), nil
}

func numberOf(number json.Number) (codec.Value, error) {
	if strings.ContainsAny(string(number), ".eE") {
		if f, err := number.Float64(); err == nil {
			return codec.FloatValue(f), nil
		}
	} else if n, err := number.Int64(); err == nil {
		return codec.IntValue(n), nil
	}
	return codec.Value{}, badRequest(fmt.Sprintf("the number %.40s does not fit in 64 bits", number))
}

// tableForm returns a table as encoding/json takes it. It is never nil.
func tableForm(t codec.Table) map[string]any {
	fields := make(map[string]any)
	for name, v := range t.All() {
		fields[string(name)] = valueForm(v)
	}
	return fields
}

func valueForm(v codec.Value) any {
	if n, ok := v.Int(); ok {
		return n
	} else if text, ok := v.Bytes(); ok {
		return textForm(text)
	} else if b, ok := v.Bool(); ok {
		return b
	} else if f, ok := v.Float(); ok {
		return floatForm(f)
	} else if seconds, ok := v.Timestamp(); ok {
		return seconds
	} else if d, ok := v.Decimal(); ok {
		return floatForm(float64(d.Unscaled) / math.Pow10(int(d.Scale)))
	} else if t, ok := v.Table(); ok {
		return tableForm(t)
	} else if array, ok := v.Array(); ok {
		list := []any{}
		for element := range array.All() {
			list = append(list, valueForm(element))
		}
		return list
	}
	return "undefined"
}

func textForm(text []byte) string {
	if !utf8.Valid(text) {
		return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString(text)
	}
	return string(text)
}

// floatForm keeps a whole float apart from an integer, which it does not equal as
// an argument. What JSON has no number for becomes a string.
func floatForm(f float64) any {
	text := strconv.FormatFloat(f, 'g', -1, 64)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return text
	case !strings.ContainsAny(text, ".e"):
		text += ".0"
	}
	return json.Number(text)
}
