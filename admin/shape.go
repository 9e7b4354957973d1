package admin

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A dict is a JSON object.
type dict = map[string]any

var null = json.RawMessage("null")

// A shape says how to get each field of an object's JSON form, so that sorting by
// one field, or showing a few, costs only those. A dot in a name nests the field,
// and one that comes out as nil is left out.
type shape[T any] map[string]func(T) any

// with returns the fields of several shapes.
func (s shape[T]) with(others ...shape[T]) shape[T] {
	all := maps.Clone(s)
	for _, other := range others {
		maps.Copy(all, other)
	}
	return all
}

func always[T any](value any) func(T) any { return func(T) any { return value } }

// fixed returns fields that are the same for any item.
func fixed[T any](values dict) shape[T] {
	fields := make(shape[T], len(values))
	for name, value := range values {
		fields[name] = always[T](value)
	}
	return fields
}

// orNothing is for a name that is left out if it is absent.
func orNothing(name string) any {
	if name == "" {
		return nil
	}
	return name
}

// orNull is for one that is null instead.
func orNull(name string) any {
	if name == "" {
		return null
	}
	return name
}

// inside reports whether a dotted name is another, or is nested in that.
func inside(name, outer string) bool {
	rest, ok := strings.CutPrefix(name, outer)
	return ok && (rest == "" || rest[0] == '.')
}

// form returns how to make an object with the given columns, or with all for none.
func (s shape[T]) form(columns []string) func(T) dict {
	var paths [][]string
	var getters []func(T) any
	used := make(map[string]bool)
	for name, get := range s {
		wanted := columns == nil
		for _, column := range columns {
			if inside(name, column) || inside(column, name) {
				wanted, used[column] = true, true
			}
		}
		if wanted {
			paths, getters = append(paths, strings.Split(name, ".")), append(getters, get)
		}
	}
	var kept [][]string
	for _, column := range slices.Sorted(maps.Keys(used)) {
		kept = append(kept, strings.Split(column, "."))
	}
	return func(item T) dict {
		whole := make(dict, len(getters)/2) // the rest are nested, or left out
		for i, get := range getters {
			put(whole, paths[i], get(item))
		}
		if columns == nil {
			return whole
		}
		return keepColumns(whole, kept)
	}
}

// show replies with one object.
func (s shape[T]) show(r *request, item T) reply { return found(s.form(r.columns())(item)) }

// getter returns how to get what a dotted name stands for, which may lie inside a field.
func (s shape[T]) getter(name string) func(T) any {
	if get := s[name]; get != nil {
		return get
	}
	for outer, get := range s {
		if inside(name, outer) {
			path := strings.Split(name[len(outer)+1:], ".")
			return func(item T) any { return dig(get(item), path) }
		}
	}
	return always[T](nil)
}

func dig(value any, path []string) any {
	for _, key := range path {
		outer, _ := value.(dict)
		value = outer[key]
	}
	return value
}

func put(into dict, path []string, value any) {
	if value == nil {
		return
	}
	last := len(path) - 1
	for _, key := range path[:last] {
		inner, ok := into[key].(dict)
		if !ok {
			inner = make(dict)
			into[key] = inner
		}
		into = inner
	}
	into[path[last]] = value
}

// keepColumns needs its paths sorted, so that a field comes before those inside it.
// Those are then passed over, since requests may share the field's map.
func keepColumns(whole dict, paths [][]string) dict {
	kept := make(dict)
	for _, path := range paths {
		if dig(kept, path) == nil {
			put(kept, path, dig(whole, path))
		}
	}
	return kept
}
