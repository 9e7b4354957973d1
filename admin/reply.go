package admin

import "net/http"

// A reply is a status and a body, which is sent as JSON unless it is nil or an
// http.Handler. That writes the whole response itself, and is no longer lent the broker.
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

// formsOf returns each item in its JSON form. It is never nil, which would be null.
func formsOf[T, J any](items []T, form func(T) J) []J {
	forms := make([]J, len(items))
	for i, item := range items {
		forms[i] = form(item)
	}
	return forms
}

func listOf[T, J any](items []T, form func(T) J) reply { return found(formsOf(items, form)) }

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
	text, err := appendJSON(nil, r.body)
	if err != nil {
		explain(err).write(w, hr)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(text) // the client may have gone
}
