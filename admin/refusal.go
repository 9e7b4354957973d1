package admin

import (
	"errors"
	"net/http"

	"github.com/leveretmq/leveret/broker"
)

// A refusal is an error in the form of RabbitMQ's, which clients compare exactly.
type refusal struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

func (r *refusal) Error() string { return r.Reason }

var (
	errNotFound    = &refusal{http.StatusNotFound, "Object Not Found", "Not Found"}
	errNoVHost     = missing("vhost_not_found")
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

func missing(reason string) *refusal { return &refusal{http.StatusNotFound, "not_found", reason} }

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

// tersely puts a refusal of access in RabbitMQ's two words.
func tersely(err error) error {
	if kind := kindOf(err); kind == broker.AccessRefused || kind == broker.NotAllowed {
		return notAuthorised("Access refused.")
	}
	return err
}
