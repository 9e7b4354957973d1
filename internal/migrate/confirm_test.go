package migrate

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveretmq/leveret/codec"
)

func TestOnlyMessagesBeforeTheFirstRefusedOneCountAsConfirmed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := rapid.Uint64Range(0, 3).Draw(t, "before")
		refused := rapid.SliceOfN(rapid.SampledFrom([]bool{false, false, false, true}), 1, 12).Draw(t, "refused")
		sent := make(chan struct{}, len(refused))
		var open []int
		for i := range refused {
			sent <- struct{}{}
			open = append(open, i)
		}
		close(sent)

		// Answer in any order, and for several at once where they fare the same.
		var frames []byte
		for len(open) > 0 {
			last := rapid.IntRange(0, len(open)-1).Draw(t, "answered")
			first, i := last, open[last]
			multiple := !slices.ContainsFunc(open[:last], func(j int) bool { return refused[j] != refused[i] }) && rapid.Bool().Draw(t, "multiple")
			if multiple {
				first = 0
			}
			if tag := before + uint64(i) + 1; refused[i] {
				frames = (&codec.BasicNack{DeliveryTag: tag, Multiple: multiple}).Append(frames, channel)
			} else {
				frames = (&codec.BasicAck{DeliveryTag: tag, Multiple: multiple}).Append(frames, channel)
			}
			open = slices.Delete(open, first, last+1)
		}

		conn, peer := net.Pipe()
		defer conn.Close()
		defer peer.Close()
		got, err := awaitConfirms(&link{broker: &broker{}, conn: conn, in: bufio.NewReader(bytes.NewReader(frames))}, before, sent)
		want := slices.Index(append(refused, true), true)
		if _, stopped := errors.AsType[*obstacle](err); got != want || stopped != (want < len(refused)) || stopped != (err != nil) {
			t.Fatalf("got %d and %v, want %d", got, err, want)
		}
	})
}
