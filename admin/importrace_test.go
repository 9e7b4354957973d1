package admin

import (
	"fmt"
	"sync"
	"testing"

	"github.com/leveretmq/leveret/broker"
)

// Both are checked at once, against a broker that has the queues of neither.
func TestOfTwoImportsThatConflictOneIsRefused(t *testing.T) {
	s := attachedSite(t)
	var errs [2]error
	var importing sync.WaitGroup
	for which := range errs {
		d := &broker.Definitions{Queues: make([]broker.QueueDefinition, 2000)}
		for i := range d.Queues {
			q := &d.Queues[i]
			q.VHost, q.Name, q.AutoDelete = "/", fmt.Sprint("q", i), which == 1
		}
		importing.Go(func() { _, errs[which] = s.core.Import(t.Context(), d, broker.ImportOptions{}) })
	}
	importing.Wait()
	if (errs[0] == nil) == (errs[1] == nil) {
		t.Errorf("got %.100v and %.100v", errs[0], errs[1])
	}
	s.answers("GET /api/overview", "", 200, `"queues":2000`)
}
