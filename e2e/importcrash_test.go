package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// The crash comes when the import has been made in memory, so its commit is under way or just over.
func TestImportThatACrashCutsShortIsAllOrNothing(t *testing.T) {
	t.Parallel()
	count := volume(5000, 500)
	queues, bindings := make([]string, count), make([]string, count)
	for i := range count {
		queues[i] = fmt.Sprintf(`{"name":"q%d","vhost":"new","durable":true}`, i)
		bindings[i] = fmt.Sprintf(`{"source":"amq.direct","vhost":"new","destination":"q%d","destination_type":"queue"}`, i)
	}
	file := `{"vhosts":[{"name":"new"}],"users":[{"name":"ann"}],"queues":[` + strings.Join(queues, ",") + `],"bindings":[` + strings.Join(bindings, ",") + `]}`
	b := startBroker(t)
	m := b.management()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, m.base+"/api/definitions", strings.NewReader(file))
	must(t, err)
	over := make(chan struct{})
	go func() {
		defer close(over)
		if response, err := http.DefaultClient.Do(r); err == nil { // the crash may cut it off
			_ = response.Body.Close()
		}
	}()
	eventually(t, func() error {
		if status, _ := m.call("GET", "users/ann", ""); status != http.StatusOK {
			return fmt.Errorf("the import's user gets %d", status)
		}
		return nil
	})
	b.crash()
	<-over
	b.start()
	missing := b.management().importing("?report=true", file, 200).Created
	if len(missing) > 0 {
		equal(t, "missing", missing, map[string]int{"vhosts": 1, "users": 1, "permissions": 1, "queues": count, "bindings": count})
	}
	t.Log("missing after the crash:", missing)
}
