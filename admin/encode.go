package admin

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// appendJSON gives what json.Marshal does, but takes a json.RawMessage on trust. It writes
// the types that long lists are made of by itself, since reflection was most of their cost.
func appendJSON(dst []byte, value any) ([]byte, error) {
	switch v := value.(type) {
	case json.RawMessage:
		return append(dst, v...), nil
	case string:
		return appendString(dst, v), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case shaped:
		return appendDicts(dst, v)
	case dict:
		if v != nil {
			return appendDict(dst, v)
		}
	}
	text, err := json.Marshal(value)
	return append(dst, text...), err
}

func appendString(dst []byte, s string) []byte {
	if strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&'
	}) {
		text, _ := json.Marshal(s) // any string has a form
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), s...), '"')
}

func appendDict(dst []byte, d dict) (_ []byte, err error) {
	keys := make([]string, 0, 32)
	for key := range d {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	dst = append(dst, '{')
	for i, key := range keys {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendJSON(append(appendString(dst, key), ':'), d[key]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func appendDicts(dst []byte, list []dict) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, d := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendJSON(dst, d); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}
