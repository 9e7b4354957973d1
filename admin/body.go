package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	strictjson "github.com/go-json-experiment/json"
)

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &refusal{http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the body is over %d bytes", limit)}
	} else if err != nil {
		return nil, badRequest("the body did not arrive in full")
	}
	return body, nil
}

// decode reads the body into a struct. An empty body is an empty object. No error
// quotes the body, which may hold a password.
func (r *request) decode(into any) error {
	text := bytes.TrimSpace(bytes.TrimPrefix(r.body, []byte("\uFEFF")))
	if len(text) == 0 {
		return nil
	}
	err := json.Unmarshal(text, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		path := strings.Split(mismatch.Field, ".") // which has the Go names of embedded structs
		return badRequest(path[len(path)-1] + " has the wrong type")
	} else if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	} else if err != nil {
		return badRequest("not_json")
	}
	return nil
}

// decodeWith is decode for a body that must have some keys. Null is no value: as a
// pattern, it would match everything.
func (r *request) decodeWith(into any, keys ...string) error {
	var fields map[string]json.RawMessage
	// The strict decoder is several times as fast on a large payload. decode has the last word.
	if strictjson.Unmarshal(r.body, &fields) != nil {
		if err := r.decode(&fields); err != nil {
			return err
		}
	}
	var absent []string
	for _, key := range keys {
		if value := fields[key]; value == nil || string(value) == "null" {
			absent = append(absent, "{key_missing,"+key+"}")
		}
	}
	if absent != nil {
		return badRequest("[" + strings.Join(absent, ",") + "]")
	}
	return r.decode(into)
}

// requireStrings reads a body that must have a string for each key, and returns
// those in order.
func (r *request) requireStrings(keys ...string) (values []string, _ error) {
	var fields dict
	if err := r.decodeWith(&fields, keys...); err != nil {
		return nil, err
	}
	for _, key := range keys {
		value, ok := fields[key].(string)
		if !ok {
			return nil, badRequest(key + " has the wrong type")
		}
		values = append(values, value)
	}
	return values, nil
}

// A boolean may also be given as a string, as forms and scripts do.
type boolean bool

func (b *boolean) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(bytes.Trim(text, `"`), (*bool)(b)) != nil {
		return badRequest("not_boolean")
	}
	return nil
}

// tags are read from an array, or from one string with commas, and are written as an array.
type tags []string

func (t *tags) UnmarshalJSON(text []byte) error {
	var joined string
	if json.Unmarshal(text, &joined) != nil {
		return json.Unmarshal(text, (*[]string)(t))
	}
	for tag := range strings.SplitSeq(joined, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}

func (t tags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }
