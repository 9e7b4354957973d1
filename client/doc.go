// Package client speaks Leveret's native protocol. All of its types may be used by
// several goroutines at once.
//
// [Dial] returns a [Conn], whose channels declare, publish and subscribe.
// [Channel.Publish] waits for the broker's confirm. [Channel.PublishAsync] does
// not, and is many times faster; [Channel.Flush] then waits for them all.
//
// # Reconnecting
//
// When its connection is lost, a Conn dials again, with growing pauses. It declares
// again the exchanges, queues and bindings that it had declared, and resumes its
// channels and subscriptions. Calls wait for that, as long as their context allows,
// and a declare, bind, delete or subscribe that was cut off is repeated.
//
// A publish is never repeated. One that was cut off fails with [ErrFateUnknown]:
// publish it again, with the same [Message.ID], and let consumers drop repeats.
// A delivery from a lost connection cannot be settled, and comes again.
package client
