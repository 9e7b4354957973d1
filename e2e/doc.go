// Package e2e tests the broker from outside, through amqp091-go and, where a
// client library cannot misbehave or hides a detail, through a raw socket.
//
// The tests build ./cmd/leveret and run it as a child process on loopback, with
// the race detector if they are built with it themselves. A race report, a
// panic or a failed exit of that process fails the run. Protocol tests share
// one broker and keep apart by unique names. Tests of the command, of storage
// and of memory each start their own. Under -short and -race they move less data.
//
// These variables change a run:
//
//	E2E_AMQP_URL      Run the protocol tests against this broker, and skip the
//	                  tests that need the binary or that only Leveret passes.
//	                  The reference is RabbitMQ 4.2.5.
//	E2E_HTTP_URL      That broker's management API, with an administrator's
//	                  login. Without it, the tests of access are skipped.
//	E2E_CRASH_ROUNDS  How many times each crash test kills the broker.
//	E2E_CRASH_SEED    The seed of the crash tests, which log the one they used.
//	E2E_DELAYED       How many messages the scale tests delay.
//	E2E_BACKLOG       How many messages the scale test of expiry lets pile up.
package e2e
