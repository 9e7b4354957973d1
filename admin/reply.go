package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/leveretmq/leveret/broker"
)

// A reply is a status and a body, which is sent as JSON unless it is nil.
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

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.body == nil {
		w.WriteHeader(r.status)
		return
	}
	text, _ := json.Marshal(r.body) // bodies are made of strings and booleans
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
	errUnsupported = &refusal{
		http.StatusNotImplemented, "not_implemented",
		"metrics, the web console and this part of the management API are not supported; see /health/live, " +
			"/health/ready, /api/whoami, /api/users, /api/vhosts, /api/permissions and /api/topic-permissions",
	}
)

func badRequest(reason string) *refusal {
	return &refusal{http.StatusBadRequest, "bad_request", reason}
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
