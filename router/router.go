// Package router maps routing keys and headers to destinations: bindings go
// in, and destination ids come out. It knows nothing of queues, does no I/O
// and takes no locks.
//
// Route only reads a router, so any number of goroutines may route at once,
// each with its own [Matches]. The caller must keep Bind and Unbind from
// running at the same time as any other call on the same router.
package router

// Dest identifies a destination. The caller chooses the ids and should keep
// them small and dense, because a [Matches] holds a bit for every id up to the
// highest that it has seen.
type Dest uint32

// Router is the set of bindings of an exchange that matches routing keys.
//
// Bind and Unbind take amortized time in proportion to the key's length, and
// a router's memory is in proportion to the bindings that it holds now.
type Router interface {
	// Bind adds a binding. Bindings are counted: a pair that was bound twice
	// matches until it has been unbound twice.
	Bind(key string, d Dest)

	// Unbind undoes one Bind. It does nothing if the pair is not bound.
	Unbind(key string, d Dest)

	// Route adds to m the destinations of all bindings that match key. It does
	// not keep key, and allocates only while m is still growing.
	Route(key []byte, m *Matches)
}
