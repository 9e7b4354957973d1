package admin

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/leveretmq/leveret/broker"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
)

var errPagination = badRequest("Pagination parameters are invalid")

// A selection is what a request asks of a list.
type selection struct {
	page, pageSize int               // page is 0 for the whole list
	wanted         func(string) bool // by name; nil for all
	sortKey        string
	reverse        bool

	total, filtered int
}

// selection heeds a filter only together with a page, as RabbitMQ does.
func (r *request) selection() (*selection, error) {
	s := &selection{sortKey: r.query.Get("sort"), reverse: r.flag("sort_reverse")}
	if !r.query.Has("page") {
		return s, nil
	}
	var pageErr, sizeErr error
	size := r.query.Get("page_size")
	s.page, pageErr = strconv.Atoi(r.query.Get("page"))
	s.pageSize, sizeErr = strconv.Atoi(cmp.Or(size, strconv.Itoa(defaultPageSize)))
	if pageErr != nil || sizeErr != nil {
		return nil, errPagination
	} else if s.page < 1 || s.pageSize < 1 || s.pageSize > maxPageSize {
		return nil, &refusal{http.StatusBadRequest, "invalid_pagination_parameters",
			fmt.Sprintf("Invalid pagination parameters: page number %d, page size %s", s.page, cmp.Or(size, "undefined"))}
	}
	if name := r.query.Get("name"); name != "" && r.flag("use_regex") {
		pattern, err := broker.CompileRegexp("(?i)" + name)
		if err != nil {
			return nil, errPagination
		}
		s.wanted = func(name string) bool { return r.ctx.Err() == nil && pattern.MatchString(name) }
	} else if part := strings.ToLower(name); name != "" {
		s.wanted = func(name string) bool { return strings.Contains(strings.ToLower(name), part) }
	}
	return s, nil
}

func (s *selection) pages() int { return (s.filtered + s.pageSize - 1) / s.pageSize }

// A rank is an item's place in a sorted list: what has no value comes first, then
// numbers, then text, and equals keep their order.
type rank struct {
	kind   int
	number float64
	text   string
	index  int
}

func rankOf(value any, index int) rank {
	switch v := value.(type) {
	case int:
		return rank{1, float64(v), "", index}
	case int64:
		return rank{1, float64(v), "", index}
	case float64:
		return rank{1, v, "", index}
	case json.Number:
		number, _ := v.Float64()
		return rank{1, number, "", index}
	case bool:
		return rank{2, 0, strconv.FormatBool(v), index}
	case string:
		return rank{2, 0, v, index}
	}
	return rank{index: index}
}

func compareRanks(x, y rank) int {
	switch {
	case x.kind != y.kind:
		return x.kind - y.kind
	case x.number != y.number:
		return cmp.Compare(x.number, y.number)
	case x.text != y.text:
		return strings.Compare(x.text, y.text)
	}
	return x.index - y.index
}

// filter returns the items that have a wanted name, and leaves their slice as it is.
func (s shape[T]) filter(items []T, sel *selection) []T {
	sel.total = len(items)
	if name := s.getter("name"); sel.wanted != nil {
		items = slices.DeleteFunc(slices.Clone(items), func(item T) bool {
			text, _ := name(item).(string)
			return !sel.wanted(text)
		})
	}
	sel.filtered = len(items)
	return items
}

// choose returns the selected page of the filtered items, in a slice of its own.
func (s shape[T]) choose(items []T, sel *selection) []T {
	from, to := 0, len(items)
	if sel.page > 0 {
		from = min(min(sel.page-1, sel.pages())*sel.pageSize, to)
		to = min(from+sel.pageSize, to)
	}
	if sel.reverse {
		from, to = len(items)-to, len(items)-from
	}
	chosen := slices.Clone(items[from:to])
	if sel.sortKey != "" && from < to {
		for i, rank := range ranksBetween(items, s.getter(sel.sortKey), from, to) {
			chosen[i] = items[rank.index]
		}
	}
	if sel.reverse {
		slices.Reverse(chosen)
	}
	return chosen
}

// ranksBetween returns a part of the items' sorted ranks. It keeps only about as many
// as lie between that part and the nearer end, so a first page takes one pass.
func ranksBetween[T any](items []T, key func(T) any, from, to int) []rank {
	compare, keep, order := compareRanks, to, slices.All(items)
	fromEnd := len(items)-from < to
	if fromEnd {
		compare, keep, order = func(x, y rank) int { return compareRanks(y, x) }, len(items)-from, slices.Backward(items)
	}
	best, cut := make([]rank, 0, min(2*keep, len(items))), false
	for i, item := range order {
		if r := rankOf(key(item), i); !cut || compare(r, best[keep-1]) < 0 {
			if best = append(best, r); len(best) == 2*keep {
				slices.SortFunc(best, compare)
				best, cut = best[:keep], true
			}
		}
	}
	slices.SortFunc(best, compare)
	if best = best[keep-(to-from) : keep]; fromEnd {
		slices.Reverse(best)
	}
	return best
}

// list replies with a list. gather passes all its items, in their usual order, through
// filter and choose, and returns what is left, in a form that needs no lock.
func (s shape[T]) list(r *request, gather func(*selection) ([]T, error)) (reply, error) {
	sel, err := r.selection()
	if err != nil {
		return reply{}, err
	}
	if sel.page == 0 {
		if err := r.beginBulk(); err != nil {
			return reply{}, err
		}
	}
	items, err := gather(sel)
	form := s.form(r.columns())
	if err = cmp.Or(err, context.Cause(r.ctx)); err != nil { // a filter gives up when the request's time is over
		return reply{}, err
	} else if len(items) > maxPageSize {
		return found(stream(items, form)), nil
	}
	if r.endBulk(); sel.page == 0 {
		return found(shaped(formsOf(items, form))), nil
	} else if sel.page > max(sel.pages(), 1) {
		return reply{}, &refusal{http.StatusBadRequest, "page_out_of_range",
			fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", sel.page, sel.pageSize, sel.filtered)}
	}
	return found(dict{
		"items": shaped(formsOf(items, form)), "item_count": len(items), "filtered_count": sel.filtered, "total_count": sel.total,
		"page": sel.page, "page_size": sel.pageSize, "page_count": sel.pages(),
	}), nil
}

// listAll is list for items that need no lock.
func (s shape[T]) listAll(r *request, gather func() ([]T, error)) (reply, error) {
	return s.list(r, func(sel *selection) ([]T, error) {
		all, err := gather()
		return s.choose(s.filter(all, sel), sel), err
	})
}

// stream writes a long list without ever having all of its text.
func stream[T any](items []T, form func(T) dict) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		out, before := bufio.NewWriterSize(w, 64<<10), byte('[')
		for _, item := range items {
			text, err := appendJSON(append(out.AvailableBuffer(), before), form(item))
			if err == nil {
				_, err = out.Write(text)
			}
			if err != nil {
				return // the client has gone
			}
			before = ','
		}
		_ = out.WriteByte(']')
		_ = out.Flush()
	}
}
