// Package benchmarks measures Leveret, alone and beside its peers.
//
// Benchmarks of the whole path run with go test -bench. The command in peers
// compares Leveret with RabbitMQ on the standard workloads, and package rig
// starts the brokers for it.
package benchmarks
