package migrate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/internal/management"
)

// A Report says what a migration did, or for a dry run what it would do.
type Report struct {
	Imported           bool         `json:"imported"`
	management.Changes              // empty if the target does not tell
	Queues             []MovedQueue `json:"queues"`
	Notes              []string     `json:"notes"` // nothing that needs a cure
	Left               []string     `json:"left"`
}

// A MovedQueue is a queue that messages were moved from.
type MovedQueue struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
}

func (r *Report) setQueues(moved map[queueID]int64) {
	for id, n := range moved {
		r.Queues = append(r.Queues, MovedQueue{id.vhost, id.name, n})
	}
	slices.SortFunc(r.Queues, func(a, b MovedQueue) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
	})
}

func (r *Report) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Report) leavef(format string, args ...any) {
	r.Left = append(r.Left, fmt.Sprintf(format, args...))
}

// Count returns a phrase such as "1 queue" or "2,500 queues".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
