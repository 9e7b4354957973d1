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
	Damaged     FaultKind = "damaged"
	Nacked      FaultKind = "nacked"
	Returned    FaultKind = "returned"
	Unconfirmed FaultKind = "never confirmed"
)

// A Fault is the error for a message that was not handled as it should be.
type Fault struct {
	Kind      FaultKind
	Publisher int
	Queue     string
	// Sequence counts from zero, for each publisher and queue.
	Sequence uint64
	Detail   string
}

func (f *Fault) Error() string {
	return fmt.Sprintf("message %d from publisher %d to queue %s was %s: %s",
		f.Sequence, f.Publisher, f.Queue, f.Kind, f.Detail)
}
