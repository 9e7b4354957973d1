package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/leveretmq/leveret/broker"
)

// A request is a call of the management API by somebody who may make it.
type request struct {
	ctx    context.Context // ends when the broker begins to stop, or after waitTimeout
	server *Server
	broker *broker.Broker // nil on a public route
	caller broker.User
	http   *http.Request
	header http.Header // of the response
	query  url.Values
	body   []byte
	// names has those in its path, by what the route calls them. The three commonest
	// are fields too, which are empty where the route has none.
	names                 map[string]string
	user, vhost, exchange string
}

// visit lets the caller use the virtual host in the path as an AMQP client would.
func (r *request) visit(use func(*broker.Visit) error) error {
	if _, err := r.broker.FindVHost(r.vhost); err != nil {
		return err
	}
	return r.broker.Visit(r.ctx, r.caller, r.vhost, use)
}

// change is a visit for one declare, delete, bind or unbind.
func (r *request) change(change func(*broker.Session) error) error {
	return r.visit(func(v *broker.Visit) error { return v.Change(change) })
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
		return badRequest(mismatch.Field + " has the wrong type")
	} else if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	} else if err != nil {
		return badRequest("not_json")
	}
	return nil
}

// requireStrings reads a body that must have a string for each key, and returns
// those in order.
func (r *request) requireStrings(keys ...string) (values []string, _ error) {
	var fields map[string]any
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	var missing []string
	for _, key := range keys {
		if value, ok := fields[key].(string); ok {
			values = append(values, value)
		} else {
			missing = append(missing, "{key_missing,"+key+"}")
		}
	}
	if missing != nil {
		return nil, badRequest("[" + strings.Join(missing, ",") + "]")
	}
	return values, nil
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
