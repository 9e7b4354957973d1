package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/leveretmq/leveret/broker"
)

// A reply is a status and a body, which is sent as JSON unless it is nil or an
// http.Handler. That writes the whole response itself, and must not use the broker.
type reply struct {
	status int
	body   any
}

var noContent = reply{status: http.StatusNoContent}

func found(body any) reply { return reply{http.StatusOK, body} }

func stored(created bool) reply {
	if created {
		return reply{status: http.StatusCreated}
	}
	return noContent
}

// listOf replies with each item in its JSON form. An empty list is not null.
func listOf[T, J any](items []T, form func(T) J) reply {
	list := make([]J, len(items))
	for i, item := range items {
		list[i] = form(item)
	}
	return found(list)
}

func (r reply) write(w http.ResponseWriter, hr *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if handler, ok := r.body.(http.Handler); ok {
		handler.ServeHTTP(w, hr)
		return
	} else if r.body == nil {
		w.WriteHeader(r.status)
		return
	}
	text, err := json.Marshal(r.body)
	if err != nil {
		explain(err).write(w, hr)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(text) // the client may have gone
}

// A refusal is an error in the form of RabbitMQ's, which clients compare exactly.
type refusal struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

func (r *refusal) Error() string { return r.Reason }

var (
	errNotFound    = &refusal{http.StatusNotFound, "Object Not Found", "Not Found"}
	errNotReady    = unavailable("the broker is starting or stopping")
	errTimeout     = unavailable("the broker did not get to the request in time")
	errUnsupported = &refusal{
		http.StatusNotImplemented, "not_implemented",
		"this path is not supported; docs/http-api.md lists those that are",
	}
)

func badRequest(reason string) *refusal {
	return &refusal{http.StatusBadRequest, "bad_request", reason}
}

func notAuthorised(reason string) *refusal {
	return &refusal{http.StatusUnauthorized, "not_authorised", reason}
}

func unavailable(reason string) *refusal {
	return &refusal{http.StatusServiceUnavailable, "service_unavailable", reason}
}

func kindOf(err error) broker.Kind {
	if e, ok := errors.AsType[*broker.Error](err); ok {
		return e.Kind
	}
	return 0
}

// explain returns the reply for an error.
func explain(err error) reply {
	r, ok := errors.AsType[*refusal](err)
	switch kind := kindOf(err); {
	case ok:
	case kind == broker.NotFound:
		r = errNotFound
	case kind == broker.AccessRefused || kind == broker.NotAllowed:
		r = notAuthorised(err.Error())
	case kind == broker.ResourceExhausted:
		r = unavailable(err.Error())
	case kind != 0:
		r = badRequest(err.Error())
	default:
		r = &refusal{http.StatusInternalServerError, "internal_server_error", err.Error()}
	}
	if r.Kind == "" {
		return reply{status: r.status}
	}
	return reply{r.status, r}
}
