package router

// Direct routes to the destinations whose binding key equals the routing key.
type Direct struct {
	keys shrinkingMap[string, destSet]
}

// NewDirect returns a Direct with no bindings.
func NewDirect() *Direct { return new(Direct) }

// Bind implements [Router].
func (r *Direct) Bind(key string, d Dest) {
	dests := r.keys.entries[key]
	dests.bind(d)
	r.keys.put(key, dests)
}

// Unbind implements [Router].
func (r *Direct) Unbind(key string, d Dest) {
	dests := r.keys.entries[key]
	if !dests.unbind(d) {
		return
	}
	if dests.empty() {
		r.keys.delete(key)
	} else {
		r.keys.put(key, dests)
	}
}

// Route implements [Router].
func (r *Direct) Route(key []byte, m *Matches) {
	dests := r.keys.entries[string(key)]
	dests.addTo(m)
}
