package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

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

// Progress tells another goroutine how a migration is going.
type Progress struct {
	mu           sync.Mutex
	step         string
	moved, total int64
	warnings     []string
}

// Read returns what is being done, how many messages have been moved, and of how
// many so far as is known.
func (p *Progress) Read() (step string, moved, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.step, p.moved, p.total
}

// Warnings returns those that have come up since the last call.
func (p *Progress) Warnings() (warnings []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	warnings, p.warnings = p.warnings, nil
	return warnings
}

func (p *Progress) warn(warning string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, warning)
}

func (p *Progress) setStep(step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step = step
}

// expect says how many messages are still to come, and returns how many have.
func (p *Progress) expect(more int64) (moved int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total = p.moved + more
	return p.moved
}

func (p *Progress) add(moved int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved += moved
}
