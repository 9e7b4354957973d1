package admin

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// A turnWatcher notes how many turns are taken when an answer is written.
type turnWatcher struct {
	http.ResponseWriter
	server *Server
	taken  int
}

func (w *turnWatcher) WriteHeader(int) { w.taken = len(w.server.bulk) }

func TestPeeksAndExportsTakeTurns(t *testing.T) {
	s := attachedSite(t)
	// A site has no loop that runs, so the peek is one that ends before it needs that.
	for path, want := range map[string]int{"queues/absent/q/peek": 1, "definitions": 1, "whoami": 0} {
		r, w := httptest.NewRequest(http.MethodGet, "http://localhost/api/"+path, nil), &turnWatcher{httptest.NewRecorder(), s.Server, 0}
		r.SetBasicAuth("guest", "guest")
		r.RemoteAddr = "127.0.0.1:1234"
		if s.ServeHTTP(w, r); w.taken != want || len(s.bulk) != 0 {
			t.Errorf("%s held %d turns, want %d, and kept %d", path, w.taken, want, len(s.bulk))
		}
	}
}
