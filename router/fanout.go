package router

// Fanout routes to every bound destination. It ignores all keys, so Unbind
// undoes one Bind of the destination whichever key that had.
type Fanout struct {
	dests destSet
}

// NewFanout returns a Fanout with no bindings.
func NewFanout() *Fanout { return new(Fanout) }

// Bind implements [Router].
func (r *Fanout) Bind(_ string, d Dest) { r.dests.bind(d) }

// Unbind implements [Router].
func (r *Fanout) Unbind(_ string, d Dest) { r.dests.unbind(d) }

// Route implements [Router].
func (r *Fanout) Route(_ []byte, m *Matches) { r.dests.addTo(m) }
