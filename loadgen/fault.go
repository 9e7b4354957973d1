package loadgen

import "fmt"

// A FaultKind is what a broker did wrong with a message.
type FaultKind string

// The faults that fail a run.
const (
	Lost        FaultKind = "lost"
	Duplicated  FaultKind = "duplicated"
	Reordered   FaultKind = "reordered"
	Misrouted   FaultKind = "misrouted"
	Early       FaultKind = "early"
	Damaged     FaultKind = "damaged"
	Nacked      FaultKind = "nacked"
	Returned    FaultKind = "returned"
	Unconfirmed FaultKind = "never confirmed"
)

// A Fault is the error for a message that was not handled as it should be.
type Fault struct {
	Kind      FaultKind
	Publisher int
	// Queue is empty for a hashed key that has not arrived anywhere.
	Queue string
	// Lane is the priority or the hashed key, in a workload that has them.
	Lane string
	// Sequence counts from zero, for each publisher, queue and lane.
	Sequence uint64
	Detail   string
}

func (f *Fault) Error() string {
	message := fmt.Sprintf("message %d from publisher %d", f.Sequence, f.Publisher)
	if f.Lane != "" {
		message += " with " + f.Lane
	}
	if f.Queue != "" {
		message += " to queue " + f.Queue
	}
	return fmt.Sprintf("%s was %s: %s", message, f.Kind, f.Detail)
}
