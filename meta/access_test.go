package meta

import "testing"

// twoOfEach has two users, and two virtual hosts with the same in each.
func twoOfEach() *Topology {
	t := &Topology{Epoch: 2, Users: []User{{Name: "ann", Tags: []string{"t"}}, {Name: "bob"}}}
	for _, v := range []string{"a", "b"} {
		t.LastQueueID++
		t.VHosts = append(t.VHosts, VHost{Name: v, Description: "d", Tags: "x,y", DefaultQueueType: "quorum"})
		t.Exchanges = append(t.Exchanges, Exchange{VHost: v, Name: "x", Type: "topic"})
		t.Queues = append(t.Queues, Queue{ID: t.LastQueueID, VHost: v, Name: "q"})
		t.Bindings = append(t.Bindings, Binding{VHost: v, Source: "x", QueueID: t.LastQueueID})
		t.ExchangeBindings = append(t.ExchangeBindings,
			ExchangeBinding{VHost: v, Source: "amq.direct", Destination: "amq.fanout"},
			ExchangeBinding{VHost: v, Source: "amq.direct", Destination: "x", Key: "k"},
			ExchangeBinding{VHost: v, Source: "x", Destination: "amq.direct", Arguments: []byte{1}})
	}
	for _, u := range t.Users {
		for _, v := range t.VHosts {
			t.Permissions = append(t.Permissions, Permission{u.Name, v.Name, "c", "", "r"})
			t.TopicPermissions = append(t.TopicPermissions, TopicPermission{u.Name, v.Name, "x", "w", ""})
		}
	}
	return t
}

func TestChangeTouchesOnlyWhatItNames(t *testing.T) {
	for name, tc := range map[string]struct {
		change Change
		effect func(*Topology)
	}{
		"nothing": {Change{}, func(*Topology) {}},
		"delete virtual host": {DeleteVHost("a"), func(t *Topology) {
			t.VHosts, t.Exchanges, t.Queues, t.Bindings = t.VHosts[1:], t.Exchanges[1:], t.Queues[1:], t.Bindings[1:]
			t.ExchangeBindings, t.Tombstones = t.ExchangeBindings[3:], []uint64{1}
			t.Permissions = []Permission{t.Permissions[1], t.Permissions[3]}
			t.TopicPermissions = []TopicPermission{t.TopicPermissions[1], t.TopicPermissions[3]}
		}},
		"replace virtual host": {putVHost("a"), func(t *Topology) { t.VHosts[0] = VHost{Name: "a"} }},
		"delete user": {DeleteUser("ann"), func(t *Topology) {
			t.Users, t.Permissions, t.TopicPermissions = t.Users[1:], t.Permissions[2:], t.TopicPermissions[2:]
		}},
		"replace user":       {PutUser(User{Name: "ann"}), func(t *Topology) { t.Users[0].Tags = nil }},
		"delete permission":  {DeletePermission("ann", "a"), func(t *Topology) { t.Permissions = t.Permissions[1:] }},
		"replace permission": {PutPermission(Permission{"ann", "a", "c", "w", "r"}), func(t *Topology) { t.Permissions[0].Write = "w" }},
		"delete topic permission": {DeleteTopicPermission("ann", "a", "x"), func(t *Topology) {
			t.TopicPermissions = t.TopicPermissions[1:]
		}},
		"delete exchange binding": {DeleteExchangeBinding(twoOfEach().ExchangeBindings[0]), func(t *Topology) {
			t.ExchangeBindings = t.ExchangeBindings[1:]
		}},
		"delete exchange": {DeleteExchange("b", "x"), func(t *Topology) {
			t.Exchanges, t.Bindings, t.ExchangeBindings = t.Exchanges[:1], t.Bindings[:1], t.ExchangeBindings[:4]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			want := twoOfEach()
			got := update(t, tempPath(t), append(want.Changes(), tc.change)...)
			tc.effect(want)
			equal(t, got, want)
		})
	}
}
