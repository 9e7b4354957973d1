// Package loadgen drives an AMQP 0-9-1 broker, or Leveret by its native protocol,
// with a [Workload], measures it, and checks that every message arrives intact,
// once and in order.
//
// A load generator must cost less per message than the broker that it measures.
// So once the queues are declared, one goroutine runs every connection from a
// readiness loop over non-blocking sockets. Publishes are encoded in advance and
// only stamped, deliveries are parsed where they were read, and the clock is
// read once per write and once per read. Nothing is locked, because nothing is
// shared, and nothing is allocated per message. Only clients that
// come and go, and cycles, are blocking calls in goroutines of their own.
//
// The package knows a broker only by what it says on the wire.
package loadgen
