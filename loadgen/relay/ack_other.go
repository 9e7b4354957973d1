//go:build !linux

package relay

// delayAcks has no setting to make outside Linux.
func delayAcks(uintptr) {}
