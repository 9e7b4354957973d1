// Package interop runs programs written on other languages' AMQP clients against
// the broker: those in examples, whose output it compares, and the longer ones
// in the directories here, which check their own results. Each reads the
// broker's address from AMQP_URL.
//
// The tests need the build tag interop, and every client: a missing one is a
// failure. .ci/install installs them on Debian, and "make interop" runs the tests
// with PATH, NODE_PATH and CLASSPATH set to find them.
//
// Each test starts its own broker, built from ./cmd/leveret. With E2E_AMQP_URL
// set they use that broker, and leave out the tests that restart it. Give them
// a virtual host of their own: the examples and Celery's delay queues have fixed
// names, and are deleted at the end. The reference is RabbitMQ 4.2.5.
package interop
