// Package operate tests the commands that operate a broker, and migrations,
// through the real binary.
//
// With E2E_AMQP_URL and E2E_HTTP_URL, the commands are run on that broker, and it
// is one side of the migrations. Each test keeps to a virtual host of its own.
package operate
