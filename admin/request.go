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
	ctx        context.Context // ends when the broker begins to stop, or after waitTimeout
	server     *Server
	attachment *attachment
	broker     *broker.Broker // nil on a public route
	caller     broker.User
	http       *http.Request
	header     http.Header // of the response
	query      url.Values
	body       []byte
	bulky      bool // it has one of the server's tokens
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
	return tersely(r.visit(func(v *broker.Visit) error { return v.Change(change) }))
}

// tersely puts a refusal of access in RabbitMQ's two words.
func tersely(err error) error {
	if kind := kindOf(err); kind == broker.AccessRefused || kind == broker.NotAllowed {
		return notAuthorised("Access refused.")
	}
	return err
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

// decodeWith is decode for a body that must have some keys.
func (r *request) decodeWith(into any, keys ...string) error {
	var fields map[string]json.RawMessage
	if err := r.decode(&fields); err != nil {
		return err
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
