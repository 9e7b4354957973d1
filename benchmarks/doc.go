// Package benchmarks measures Leveret, alone and beside its peers.
//
// Benchmarks of the whole path run with go test -bench. The command in survey
// measures what loadgen's campaigns do not: the footprint, and the other interfaces.
package benchmarks
