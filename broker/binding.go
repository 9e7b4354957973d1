package broker

import (
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
)

// A binding is its own identity. Both of its ends list it, under the topology lock.
type binding struct {
	exchange  *exchange
	queue     *Queue
	key       string
	arguments string // in canonical form
}

func (bd binding) exists() bool {
	_, ok := bd.queue.bindings[bd]
	return ok
}

func (bd binding) durable() bool { return bd.exchange.Durable && bd.queue.stored }

func (bd binding) row() meta.Binding {
	return meta.Binding{
		VHost: bd.queue.vhost.name, Source: bd.exchange.Name, QueueID: bd.queue.id,
		Key: bd.key, Arguments: []byte(bd.arguments),
	}
}

func (bd binding) add() {
	for _, set := range []*map[binding]struct{}{&bd.exchange.bindings, &bd.queue.bindings} {
		if *set == nil {
			*set = make(map[binding]struct{})
		}
		(*set)[bd] = struct{}{}
	}
	bd.exchange.router.Bind(bd.key, bd.queue.dest)
	bd.queue.vhost.broker.bindings++
}

func (bd binding) remove() {
	delete(bd.exchange.bindings, bd)
	delete(bd.queue.bindings, bd)
	bd.exchange.router.Unbind(bd.key, bd.queue.dest)
	bd.queue.vhost.broker.bindings--
}

// Bind binds a queue to an exchange, unless it is bound in that way already.
func (s *Session) Bind(queue, exchange, key string, arguments codec.Table) error {
	b, canonical := s.loop.broker, string(arguments.Canonical())
	b.lockTopology()
	defer b.unlockTopology()
	x, err := s.vhost.namedExchange(exchange)
	if err != nil {
		return err
	}
	q, err := s.queue(queue)
	if err != nil {
		return err
	}
	bd := binding{x, q, key, canonical}
	if bd.exists() {
		return nil
	}
	if err := checkCount("bindings", b.bindings, maxBindings); err != nil {
		return err
	}
	bd.add()
	if bd.durable() {
		b.commit(nil, meta.PutBinding(bd.row()))
	}
	return nil
}

// Unbind removes a binding, if it exists.
func (s *Session) Unbind(queue, exchange, key string, arguments codec.Table) error {
	if exchange == "" {
		return errDefaultExchange
	}
	b, canonical := s.loop.broker, string(arguments.Canonical())
	b.lockTopology()
	defer b.unlockTopology()
	bd := binding{s.vhost.exchanges[exchange], s.vhost.queues[queue], key, canonical}
	if bd.queue == nil || !bd.exists() {
		return nil
	}
	if err := bd.queue.checkAccess(s); err != nil {
		return err
	}
	var changes []meta.Change
	if bd.durable() {
		changes = append(changes, meta.DeleteBinding(bd.row()))
	}
	bd.remove()
	b.commit(nil, bd.exchange.removeIfUnused(changes)...)
	return nil
}
