package admin

import (
	"cmp"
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

type route struct {
	path    string // below /api/
	who     role
	methods methods
}

// routes are tried in order. An http.ServeMux would not do: it redirects names
// such as "..", and its wildcards do not match %2F, the default virtual host.
var routes = []route{
	{"whoami", manager, methods{"GET": whoami}},
	{"users", administrator, methods{"GET": listUsers}},
	{"users/{user}", administrator, methods{"GET": getUser, "PUT": putUser, "DELETE": deleteUser}},
	{"users/{user}/permissions", administrator, methods{"GET": listPermissions}},
	{"users/{user}/topic-permissions", administrator, methods{"GET": listTopicPermissions}},
	{"vhosts", manager, methods{"GET": listVHosts}},
	{"vhosts/{vhost}", administrator, methods{"GET": getVHost, "PUT": putVHost, "DELETE": deleteVHost}},
	{"vhosts/{vhost}/permissions", administrator, methods{"GET": listPermissions}},
	{"vhosts/{vhost}/topic-permissions", administrator, methods{"GET": listTopicPermissions}},
	{"permissions", administrator, methods{"GET": listPermissions}},
	{"permissions/{vhost}/{user}", administrator, methods{"GET": getPermission, "PUT": putPermission, "DELETE": deletePermission}},
	{"topic-permissions", administrator, methods{"GET": listTopicPermissions}},
	{"topic-permissions/{vhost}/{user}", administrator, topicPermissionMethods},
	{"topic-permissions/{vhost}/{user}/{exchange}", administrator, topicPermissionMethods},
}

var topicPermissionMethods = methods{"GET": getTopicPermissions, "PUT": putTopicPermission, "DELETE": deleteTopicPermissions}

// findRoute returns the route of a path that is still escaped, and a request with
// the names in that path, none of which is empty.
func findRoute(path string) (*route, *request) {
	if rest, ok := strings.CutPrefix(path, "/api/"); ok {
		segments := strings.Split(strings.TrimSuffix(rest, "/"), "/")
		for i := range routes {
			if r := routes[i].match(segments); r != nil {
				return &routes[i], r
			}
		}
	}
	return nil, nil
}

func (rt *route) match(segments []string) *request {
	wanted := strings.Split(rt.path, "/")
	if len(wanted) != len(segments) {
		return nil
	}
	r := new(request)
	names := map[string]*string{"{user}": &r.user, "{vhost}": &r.vhost, "{exchange}": &r.exchange}
	for i, segment := range segments {
		text, err := url.PathUnescape(segment)
		if name := names[wanted[i]]; name != nil && err == nil && text != "" {
			*name = text
		} else if segment != wanted[i] {
			return nil
		}
	}
	return r
}

func (s *Server) serveAPI(w http.ResponseWriter, hr *http.Request) (reply, error) {
	rt, r := findRoute(cmp.Or(hr.URL.RawPath, hr.URL.EscapedPath()))
	if rt == nil {
		return reply{}, errUnsupported
	}
	method := hr.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	handle := rt.methods[method]
	if handle == nil {
		w.Header().Set("Allow", "HEAD, "+strings.Join(slices.Sorted(maps.Keys(rt.methods)), ", "))
		return reply{status: http.StatusMethodNotAllowed}, nil
	}
	if err := checkHeaders(w, hr); err != nil {
		return reply{}, err
	}
	// The body is read first, so that a slow client cannot hold up Detach.
	var err error
	if r.body, err = readBody(w, hr); err != nil {
		return reply{}, err
	}
	return s.withBroker(r, func() (reply, error) {
		if err := s.authorize(r, hr, rt.who); err != nil {
			return reply{}, err
		}
		answer, err := handle(r)
		if err == nil && method != http.MethodGet {
			s.logger.Info("changed over HTTP", "method", method, "path", hr.URL.EscapedPath(), "by", r.caller.Name())
		}
		return answer, err
	})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &refusal{http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the body is over %d bytes", maxBodyBytes)}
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
	if r.broker, r.ctx = a.broker, a.ctx; r.broker == nil {
		return reply{}, errNotReady
	}
	return serve()
}
