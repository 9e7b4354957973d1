package meta

import (
	"bytes"
	"strings"
	"testing"
)

func TestTopologySurvivesReopening(t *testing.T) {
	want := &Topology{
		Epoch:       2,
		LastQueueID: 1<<63 - 1,
		VHosts:      vhosts("/", "other"),
		Users: []User{
			{Name: "ann", PasswordHash: "$a$1", Tags: []string{"monitoring", "administrator"}},
			{Name: "bob"},
			{Name: "cy", PasswordHash: "007", Tags: []string{"a,b"}},
		},
		Exchanges: []Exchange{
			{VHost: "/", Name: "logs", Type: "topic", AutoDelete: true, Arguments: []byte{1}},
			{VHost: "other", Name: "logs", Type: "fanout", Internal: true},
		},
		Queues: []Queue{
			{ID: 3, VHost: "/", Name: "jobs", AutoDelete: true, Arguments: bytes.Repeat([]byte{2}, 128<<10)},
			{ID: 1<<63 - 1, VHost: "other", Name: "jobs"},
		},
		Bindings: []Binding{
			{VHost: "/", Source: "amq.direct", QueueID: 3},
			{VHost: "/", Source: "logs", QueueID: 3, Key: "a.#"},
			{VHost: "/", Source: "logs", QueueID: 3, Key: "a.#", Arguments: []byte{3}},
		},
	}
	equal(t, update(t, tempPath(t), want.Changes()...), want)
}

func TestNamesAreArbitraryBytes(t *testing.T) {
	sorted := []string{"", "\x00", "\x00\x00", " ", "'; --", "01", "1", "A", "a", "a\x00b", "a\x00c", "é", "\xff\xfe"}
	want := &Topology{Epoch: 2, VHosts: vhosts(sorted...)}
	for _, s := range sorted {
		want.LastQueueID++
		want.Users = append(want.Users, User{Name: s, PasswordHash: s, Tags: []string{s}})
		want.Exchanges = append(want.Exchanges, Exchange{VHost: s, Name: s, Type: s})
		want.Queues = append(want.Queues, Queue{ID: want.LastQueueID, VHost: s, Name: s})
		want.Bindings = append(want.Bindings, Binding{VHost: s, Source: s, QueueID: 1, Key: s})
	}
	path := tempPath(t)
	equal(t, update(t, path, want.Changes()...), want)

	got := update(t, path, DeleteExchange("", ""), DeleteExchange("\x00", "\x00"))
	equal(t, got.Exchanges, want.Exchanges[2:])
	equal(t, got.Bindings, want.Bindings[2:])
}

func TestPutReplacesWhatHasTheSameIdentity(t *testing.T) {
	user := User{Name: "u", PasswordHash: "new", Tags: []string{"c"}}
	exchange := Exchange{Name: "x", Type: "topic"}
	binding := Binding{Source: "x", QueueID: 1}
	got := update(t, tempPath(t),
		putVHost("/"), putVHost("/"),
		PutUser(User{Name: "u", PasswordHash: "old", Tags: []string{"a", "b"}}), PutUser(user),
		PutQueue(Queue{ID: 1}),
		PutBinding(binding), PutBinding(Binding{Source: "x", QueueID: 1, Arguments: []byte{}}),
		PutExchange(Exchange{Name: "x", Type: "direct"}), PutExchange(exchange))
	equal(t, got.VHosts, vhosts("/"))
	equal(t, got.Users, []User{user})
	equal(t, got.Exchanges, []Exchange{exchange})
	equal(t, got.Bindings, []Binding{binding})
}

func TestDeletesRemoveExactlyTheirBindings(t *testing.T) {
	bindings := []Binding{
		{VHost: "/", Source: "x", QueueID: 1, Key: "k"},
		{VHost: "/", Source: "x", QueueID: 1, Key: "k", Arguments: []byte{1}},
		{VHost: "/", Source: "x", QueueID: 1, Key: "l"},
		{VHost: "/", Source: "y", QueueID: 1, Key: "k"},
		{VHost: "/", Source: "x", QueueID: 2, Key: "k"},
		{VHost: "v", Source: "x", QueueID: 3, Key: "k"},
	}
	setup := (&Topology{Queues: []Queue{{ID: 1}, {ID: 2}, {ID: 3}}, Bindings: bindings}).Changes()
	for name, tc := range map[string]struct {
		change Change
		left   []Binding
	}{
		"binding":          {DeleteBinding(bindings[0]), bindings[1:]},
		"queue":            {DeleteQueue(1), bindings[4:]},
		"exchange":         {DeleteExchange("/", "x"), []Binding{bindings[3], bindings[5]}},
		"missing binding":  {DeleteBinding(Binding{QueueID: 1}), bindings},
		"missing queue":    {DeleteQueue(4), bindings},
		"missing exchange": {DeleteExchange("/", "z"), bindings},
		"zero change":      {Change{}, bindings},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			update(t, path, setup...)
			equal(t, update(t, path, tc.change).Bindings, tc.left)
		})
	}
}

func TestBindingToADeletedQueueIsDropped(t *testing.T) {
	got := update(t, tempPath(t), PutQueue(Queue{ID: 1}), DeleteQueue(1), PutBinding(Binding{QueueID: 1}))
	equal(t, got.Bindings, nil)
}

func TestTombstoneStaysUntilCleared(t *testing.T) {
	path := tempPath(t)
	got := update(t, path, PutQueue(Queue{ID: 1}), PutQueue(Queue{ID: 2}),
		DeleteQueue(2), DeleteQueue(1), DeleteQueue(1), DeleteQueue(3))
	equal(t, got.Queues, nil)
	equal(t, got.Tombstones, []uint64{1, 2})
	equal(t, update(t, path, ClearTombstone(1), ClearTombstone(9)).Tombstones, []uint64{2})
}

func TestLastQueueIDNeverFalls(t *testing.T) {
	path := tempPath(t)
	equal(t, stored(t, path).LastQueueID, 0)
	equal(t, update(t, path, PutQueue(Queue{ID: 9}), PutQueue(Queue{ID: 4})).LastQueueID, 9)
	equal(t, update(t, path, DeleteQueue(9), DeleteQueue(4), ClearTombstone(9), ClearTombstone(4)).LastQueueID, 9)
	equal(t, update(t, path, PutQueue(Queue{ID: 10}), DeleteQueue(10), ClearTombstone(10)).LastQueueID, 10)
}

func TestChangeCopiesItsArguments(t *testing.T) {
	arguments := []byte("before")
	change := PutQueue(Queue{ID: 1, Arguments: arguments})
	copy(arguments, "after!")
	equal(t, string(update(t, tempPath(t), change).Queues[0].Arguments), "before")
}

func TestNoChangeScansATable(t *testing.T) {
	c, _, err := open(tempPath(t))
	must(t, err)
	defer c.close()

	for _, change := range []Change{
		PutUser(User{}), PutBinding(Binding{}),
		DeleteExchange("", ""), DeleteQueue(1), DeleteBinding(Binding{}), ClearTombstone(1),
		DeleteExchangeBinding(ExchangeBinding{}), DeleteUser(""), DeletePermission("", ""), DeleteTopicPermission("", "", ""),
	} {
		for _, s := range change.statements {
			var unused int
			var step string
			query := "EXPLAIN QUERY PLAN " + strings.ReplaceAll(s.query, "?", "1")
			must(t, c.queryEach(query, []any{&unused, &unused, &unused, &step}, func() {
				// A search must use every condition, not only a prefix of them.
				if !strings.HasPrefix(step, "SEARCH") || strings.Count(step, "=?") != strings.Count(s.query, "= ?") {
					t.Errorf("%s\nis planned as: %s", s.query, step)
				}
			}))
		}
	}
}
