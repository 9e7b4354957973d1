package admin

import (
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
