package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/health/live":
		health(true).write(w, r)
	case "/health/ready":
		health(s.attached.Load() != nil).write(w, r)
	default:
		s.answer(w, r, s.serveAPI)
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter, *request) (reply, error)) {
	call := &request{ctx: r.Context(), server: s, http: r, header: w.Header(), query: r.URL.Query()}
	defer call.endBulk()
	answer, err := serve(w, call)
	if err != nil {
		answer = explain(err)
	}
	answer.write(w, r)
}

func health(ok bool) reply {
	if ok {
		return found(map[string]string{"status": "ok"})
	}
	return reply{http.StatusServiceUnavailable, map[string]string{"status": "failed"}}
}

func (s *Server) serveAPI(w http.ResponseWriter, r *request) (reply, error) {
	hr := r.http
	rt, names := findRoute(cmp.Or(hr.URL.RawPath, hr.URL.EscapedPath()))
	if rt == nil {
		return reply{}, errUnsupported
	}
	method, who := hr.Method, rt.who
	if method == http.MethodHead {
		method = http.MethodGet
	} else if method != http.MethodGet && rt.changer != nil {
		who = *rt.changer
	}
	handle := rt.methods[method]
	if handle == nil {
		w.Header().Set("Allow", "HEAD, "+strings.Join(slices.Sorted(maps.Keys(rt.methods)), ", "))
		return reply{status: http.StatusMethodNotAllowed}, nil
	}
	r.names, r.user, r.vhost, r.exchange = names, names["user"], names["vhost"], names["exchange"]
	if who.public {
		return handle(r)
	}
	if err := s.admit(w, r, rt, who); err != nil {
		return reply{}, err
	}
	answer, err := s.withBroker(r, func() (reply, error) {
		// A client can hold its body back until a virtual host exists, or a permission has gone.
		if err := who.check(r); err != nil {
			return reply{}, err
		}
		answer, err := handle(r)
		if err == nil && method == http.MethodGet {
			return r.reshape(answer)
		}
		return answer, err
	})
	if err == nil && method != http.MethodGet && !rt.routine {
		s.logger.Info("changed over HTTP", "method", method, "path", hr.URL.EscapedPath(), "by", r.caller.Name())
	}
	return answer, err
}

// admit logs the caller in, and reads the body.
func (s *Server) admit(w http.ResponseWriter, r *request, rt *route, who role) error {
	hr := r.http
	if err := checkHeaders(w, hr); err != nil {
		return err
	}
	_, err := s.withBroker(r, func() (reply, error) {
		err := s.authorize(r, who)
		if err == nil && rt.maxBody > maxBodyBytes && (hr.ContentLength < 0 || hr.ContentLength > maxBodyBytes) {
			err = r.beginBulk()
		}
		return reply{}, err
	})
	if err != nil {
		return err
	}
	// The body is read after the login, so that a stranger's takes no memory, and
	// without the broker, so that a slow client cannot hold up Detach.
	r.body, err = readBody(w, hr, cmp.Or(rt.maxBody, maxBodyBytes))
	return err
}

// withBroker lends the broker to a request while serve runs.
func (s *Server) withBroker(r *request, serve func() (reply, error)) (reply, error) {
	a := s.attached.Load()
	if a == nil {
		return reply{}, errNotReady
	}
	a.inUse.RLock()
	defer a.inUse.RUnlock()
	if r.attachment, r.broker = a, a.broker; r.broker == nil {
		return reply{}, errNotReady
	}
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeoutCause(a.ctx, waitTimeout, errTimeout)
	defer cancel()
	return serve()
}
