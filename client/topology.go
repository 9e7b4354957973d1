package client

import "github.com/leveretmq/leveret/codec/native"

// topology is what a Conn has declared and not deleted.
type topology struct {
	exchanges map[string]*native.DeclareExchange
	queues    map[string]*native.DeclareQueue
	bindings  map[string]map[string]*native.Binding // by queue, then by their bytes
	bound     map[string]int                        // how many of them each exchange has
}

func newTopology() topology {
	return topology{
		make(map[string]*native.DeclareExchange), make(map[string]*native.DeclareQueue),
		make(map[string]map[string]*native.Binding), make(map[string]int),
	}
}

type request struct {
	typ    native.Type
	fields native.Fields
}

// requests returns what makes it all again.
func (t *topology) requests() (all []request) {
	for _, x := range t.exchanges {
		all = append(all, request{native.TypeDeclareExchange, x})
	}
	for _, q := range t.queues {
		all = append(all, request{native.TypeDeclareQueue, q})
	}
	for _, bindings := range t.bindings {
		for _, b := range bindings {
			all = append(all, request{native.TypeBind, b})
		}
	}
	return all
}

func (t *topology) bind(b *native.Binding) {
	queue, key := string(b.Queue), string(b.Append(nil))
	if t.bindings[queue] == nil {
		t.bindings[queue] = make(map[string]*native.Binding)
	}
	if t.bindings[queue][key] == nil {
		t.bindings[queue][key] = b
		t.bound[string(b.Exchange)]++
	}
}

func (t *topology) unbind(b *native.Binding) {
	queue, exchange, key := string(b.Queue), string(b.Exchange), string(b.Append(nil))
	if t.bindings[queue][key] == nil {
		return
	}
	if delete(t.bindings[queue], key); len(t.bindings[queue]) == 0 {
		delete(t.bindings, queue)
	}
	if t.bound[exchange]--; t.bound[exchange] == 0 {
		if delete(t.bound, exchange); t.exchanges[exchange] != nil && t.exchanges[exchange].AutoDelete {
			delete(t.exchanges, exchange)
		}
	}
}

func (t *topology) forgetQueue(name string) {
	delete(t.queues, name)
	for _, b := range t.bindings[name] {
		t.unbind(b)
	}
}

func (t *topology) forgetExchange(name string) {
	delete(t.exchanges, name)
	for _, bindings := range t.bindings {
		if t.bound[name] == 0 {
			return
		}
		for _, b := range bindings {
			if string(b.Exchange) == name {
				t.unbind(b)
			}
		}
	}
}

func (t *topology) autoDeletes(queue string) bool {
	return t.queues[queue] != nil && t.queues[queue].AutoDelete
}
