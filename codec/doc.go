// Package codec turns bytes into AMQP 0-9-1 frames, methods, properties and
// field tables, and back. It follows RabbitMQ's extensions and errata, and
// serves both ends of a connection.
//
// The package does no I/O and keeps no state. Decoding valid input allocates
// nothing: every string, table and payload is a view into the input, good for
// as long as the caller leaves those bytes alone. A view has no spare capacity,
// so appending to one copies it. Encoding appends to the caller's buffer, and
// cuts a short string that is over 255 bytes to that length.
//
// Every error is an [*Error], with the reply code to close the connection with.
package codec

//go:generate go run ./internal/gen
