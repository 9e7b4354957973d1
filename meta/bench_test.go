package meta

import (
	"fmt"
	"os"
	"testing"
)

// queuesWithBindings returns the changes that store queues 1 to n, each bound
// to an exchange of its own.
func queuesWithBindings(n uint64) []Change {
	var changes []Change
	for id := uint64(1); id <= n; id++ {
		name := fmt.Sprint("name-", id)
		changes = append(changes,
			PutExchange(Exchange{VHost: "/", Name: name, Type: "direct"}),
			PutQueue(Queue{ID: id, VHost: "/", Name: name}),
			PutBinding(Binding{VHost: "/", Source: name, QueueID: id, Key: name}))
	}
	return changes
}

func BenchmarkOpenNew(b *testing.B) {
	path := tempPath(b)
	b.ReportAllocs()
	for b.Loop() {
		db, _ := mustOpen(b, path, putVHost("/"), PutUser(User{Name: "guest"}))
		b.StopTimer()
		must(b, db.Close())
		must(b, os.Remove(path))
		b.StartTimer()
	}
}

func BenchmarkReopenWith10000Queues(b *testing.B) {
	path := tempPath(b)
	update(b, path, queuesWithBindings(10_000)...)
	b.ReportAllocs()
	for b.Loop() {
		stored(b, path)
	}
}

func BenchmarkPutQueueOneByOne(b *testing.B) {
	db, _ := mustOpen(b, tempPath(b))
	b.ReportAllocs()
	for id := uint64(1); b.Loop(); id++ {
		must(b, commit(db, PutQueue(Queue{ID: id, VHost: "/", Name: "queue"})))
	}
}
