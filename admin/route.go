package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// methods has the handlers of one path.
type methods map[string]func(*request) (reply, error)

// A route is a path, and who may do what there. An http.ServeMux would not do: it
// redirects names such as "..", and its wildcards do not match %2F, the default
// virtual host.
type route struct {
	// path is below /api/, unless it starts with a slash. A segment in braces is a
	// name, which is never empty. A last one of {rest...} takes all that is left.
	path    string
	who     role
	methods methods
	// changer, if it is set, takes the place of who for any method but GET.
	changer *role
	// maxBody is the most bytes in a request's body, or 0 for maxBodyBytes.
	maxBody int64
	// routine keeps the route's use out of the log of changes.
	routine bool

	segments []string
}

const restSegment = "{rest...}"

// compileRoutes splits the paths, and puts a fixed word before a name in the same
// place, which is what the order of bytes does: a brace comes after the letters.
func compileRoutes(list []route) []route {
	for i := range list {
		path, absolute := strings.CutPrefix(list[i].path, "/")
		if !absolute {
			path = "api/" + path
		}
		list[i].segments = strings.Split(path, "/")
	}
	slices.SortFunc(list, func(x, y route) int { return slices.Compare(x.segments, y.segments) })
	return list
}

// findRoute returns the route of a path that is still escaped, and the names in that path.
func findRoute(path string) (*route, map[string]string) {
	segments := strings.Split(strings.TrimSuffix(strings.TrimPrefix(path, "/"), "/"), "/")
	for i := range routes {
		if names, ok := routes[i].match(segments); ok {
			return &routes[i], names
		}
	}
	return nil, nil
}

func (rt *route) match(segments []string) (names map[string]string, ok bool) {
	last := len(rt.segments) - 1
	if rt.segments[last] == restSegment && len(segments) > last {
		segments = append(segments[:last:last], strings.Join(segments[last:], "/"))
	}
	if len(rt.segments) != len(segments) {
		return nil, false
	}
	for i, wanted := range rt.segments {
		if !strings.HasPrefix(wanted, "{") {
			if segments[i] != wanted {
				return nil, false
			}
			continue
		}
		text, err := url.PathUnescape(segments[i])
		if err != nil || text == "" {
			return nil, false
		} else if names == nil {
			names = make(map[string]string)
		}
		names[strings.Trim(wanted, "{.}")] = text
	}
	return names, true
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
	if err := checkHeaders(w, hr); err != nil {
		return reply{}, err
	}
	if _, err := s.withBroker(r, func() (reply, error) {
		err := s.authorize(r, who)
		if err == nil && rt.maxBody > maxBodyBytes && (hr.ContentLength < 0 || hr.ContentLength > maxBodyBytes) {
			err = r.beginBulk()
		}
		return reply{}, err
	}); err != nil {
		return reply{}, err
	}
	// The body is read after the login, so that a stranger's takes no memory, and
	// without the broker, so that a slow client cannot hold up Detach.
	var err error
	if r.body, err = readBody(w, hr, cmp.Or(rt.maxBody, maxBodyBytes)); err != nil {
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

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &refusal{http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the body is over %d bytes", limit)}
	} else if err != nil {
		return nil, badRequest("the body did not arrive in full")
	}
	return body, nil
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
