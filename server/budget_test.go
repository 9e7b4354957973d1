package server_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	client "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

func TestDeletedQueueIsChargedUntilItsLastDeliveryIsSettled(t *testing.T) {
	s := startStack(t, nil)
	idle := s.core.MemoryUse().Topology
	_, ch := s.connect(t)
	publish(t, ch, "held")
	d := await(t, consume(t, ch))
	_, err := ch.QueueDelete("q", false, false, false)
	must(t, err)
	if s.core.MemoryUse().Topology == idle {
		t.Error("the queue is free, though a delivery holds it")
	}
	must(t, d.Ack(false))
	must(t, ch.Qos(0, 0, false))
	if got := s.core.MemoryUse().Topology; got != idle {
		t.Errorf("the topology takes %d bytes, want %d", got, idle)
	}
}

func TestStalledBodyGivesWayToOneThatWaits(t *testing.T) {
	t.Parallel()
	const size = 17 << 20 // only one at a time fits
	s := startStack(t, nil)
	stalled := s.announce(t, size)
	eventually(t, func() error {
		if got := s.core.MemoryUse().Bodies; got != size {
			return fmt.Errorf("%d bytes are reserved", got)
		}
		return nil
	})
	_, ch := s.connect(t)
	must(t, ch.Publish("", "nowhere", false, false, client.Publishing{Body: make([]byte, size)}))
	must(t, ch.Qos(0, 0, false))
	if got := await(t, stalled); !strings.Contains(got, "RESOURCE_ERROR - less than 16384 bytes of a message body") {
		t.Errorf("the stalled client was told %q", got[max(0, len(got)-100):])
	}
}

// announce connects a client that begins a body and sends no more. It yields all that it is sent.
func (s *stack) announce(t *testing.T, size uint64) <-chan string {
	socket, err := net.Dial("tcp", s.address)
	must(t, err)
	_, err = socket.Write(slices.Concat(handshake(), on(1, &codec.BasicPublish{}), codec.AppendContentHeader(nil, 1, size, nil)))
	must(t, err)
	output := make(chan string, 1)
	go func() {
		defer socket.Close()
		all, _ := io.ReadAll(socket)
		output <- string(all)
	}()
	return output
}
