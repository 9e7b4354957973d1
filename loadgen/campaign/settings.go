package campaign

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/report"
)

// A Syntax gives a workload's settings their names and meaning. That of the
// command line is the one in use, so a file and the flags cannot disagree.
type Syntax interface {
	// Check reports whether key is a setting, and value is of its type.
	Check(key, value string) error
	// Build returns the valid workload that the settings make of a preset.
	Build(preset string, settings map[string]string) (loadgen.Workload, error)
}

// settings are a workload's, as TOML values.
type settings map[string]any

func (s settings) keys() []string { return slices.Sorted(maps.Keys(s)) }

func (s settings) check(syntax Syntax) error {
	for _, key := range s.keys() {
		switch value := s[key].(type) {
		case string, int64, bool:
			if err := syntax.Check(key, fmt.Sprint(value)); err != nil {
				return err
			}
		case []any:
			return fmt.Errorf("%s takes one value; several values go in a sweep", key)
		default:
			return fmt.Errorf("%s must be a string, an integer, true or false", key)
		}
	}
	return nil
}

// with returns s with other laid over it. A count of messages and a time replace each other.
func (s settings) with(other settings) settings {
	merged := settings{}
	maps.Copy(merged, s)
	if other["messages"] != nil {
		delete(merged, "warmup")
		delete(merged, "duration")
	} else if other["duration"] != nil {
		delete(merged, "messages")
	}
	maps.Copy(merged, other)
	return merged
}

func (s settings) build(syntax Syntax, preset string) (loadgen.Workload, error) {
	texts := map[string]string{}
	for key, value := range s {
		texts[key] = fmt.Sprint(value)
	}
	return syntax.Build(preset, texts)
}

// A point is one combination of a sweep's values.
type point struct {
	name  string
	set   settings
	chart report.Point
}

// points returns every combination, which is one if nothing is swept.
func (w workload) points(syntax Syntax) ([]point, error) {
	// The key on the chart's axis goes last, so that each curve's points are together.
	keys, axis := slices.Sorted(maps.Keys(w.Sweep)), w.axis()
	if axis != "" {
		keys = append(slices.DeleteFunc(keys, func(key string) bool { return key == axis }), axis)
	}
	points := []point{{name: w.Name}}
	for _, key := range keys {
		values := w.Sweep[key]
		switch {
		case len(values) == 0:
			return nil, fmt.Errorf("sweep: %s has no values", key)
		case len(points)*len(values) > maxPoints:
			return nil, fmt.Errorf("a sweep can have at most %d combinations", maxPoints)
		case w.Set[key] != nil:
			return nil, fmt.Errorf("%s is both set and swept", key)
		}
		var next []point
		for _, p := range points {
			for _, value := range values {
				set := settings{key: value}
				if err := set.check(syntax); err != nil {
					return nil, fmt.Errorf("sweep: %w", err)
				}
				q := point{name: fmt.Sprintf("%s/%s=%v", p.name, key, value), set: p.set.with(set)}
				if slices.ContainsFunc(next, func(other point) bool { return other.name == q.name }) {
					return nil, fmt.Errorf("sweep: %s has %v twice", key, value)
				}
				if key == axis {
					q.chart = report.Point{Sweep: p.name, Key: key, Value: number(value)}
				}
				next = append(next, q)
			}
		}
		points = next
	}
	return points, nil
}

// axis is the swept key that charts run along, if any has only numbers.
func (w workload) axis() string {
	for _, key := range append([]string{"rate", "size"}, slices.Sorted(maps.Keys(w.Sweep))...) {
		if values := w.Sweep[key]; len(values) > 1 && !slices.ContainsFunc(values, func(v any) bool { return number(v) < 0 }) {
			return key
		}
	}
	return ""
}

// number reads a count or a size, and is negative for anything else.
func number(value any) float64 {
	n, err := humanize.ParseBytes(fmt.Sprint(value))
	if err != nil {
		return -1
	}
	return float64(n)
}
