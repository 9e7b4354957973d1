package server_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	client "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/broker"
)

func (s *stack) fillDisk(t *testing.T) {
	s.disk.full.Store(true)
	t.Cleanup(func() { s.disk.full.Store(false) })
	eventually(t, func() error {
		if s.core.Alarms() != (broker.Alarms{Disk: true}) {
			return errors.New("there is no disk alarm")
		}
		return nil
	})
}

func ready(t *testing.T, ch *client.Channel) int {
	t.Helper()
	q, err := ch.QueueDeclarePassive("q", false, false, false, false, nil)
	must(t, err)
	return q.Messages
}

func TestDiskAlarmBlocksPublishersAndNotConsumers(t *testing.T) {
	t.Parallel()
	s := startStack(t, nil)
	publisher, out := s.connect(t)
	consumer, in := s.connect(t)
	notices, consumerNotices := publisher.NotifyBlocked(make(chan client.Blocking, 4)), consumer.NotifyBlocked(make(chan client.Blocking, 4))
	publish(t, out, "first")
	publish(t, out, "second")
	ready(t, out)
	s.fillDisk(t)

	publish(t, out, "blocked")
	if got := await(t, notices); got != (client.Blocking{Active: true, Reason: "low on disk"}) {
		t.Fatalf("got %+v", got)
	}
	must(t, in.Qos(1, 0, false))
	deliveries := consume(t, in)
	must(t, await(t, deliveries).Ack(false))
	second := await(t, deliveries)
	if n := ready(t, in); string(second.Body) != "second" || n != 0 {
		t.Fatalf("got %q, with %d messages behind it", second.Body, n)
	}
	must(t, second.Ack(false))

	s.disk.full.Store(false)
	if got := await(t, notices); got.Active {
		t.Fatalf("got %+v", got)
	}
	if d := await(t, deliveries); string(d.Body) != "blocked" || len(notices)+len(consumerNotices) > 0 {
		t.Fatalf("got %q, and %d notices too many", d.Body, len(notices)+len(consumerNotices))
	}
}

func TestMemoryAlarmLastsUntilSpillingCatchesUp(t *testing.T) {
	t.Parallel()
	const count, size = 1300, 60 << 10 // more than the budget
	s := startStack(t, nil)
	publisher, out := s.connect(t)
	_, observer := s.connect(t)
	notices, sent := publisher.NotifyBlocked(make(chan client.Blocking, 4)), make(chan error, 1)
	func() {
		s.disk.stuck.Lock()
		defer s.disk.stuck.Unlock()
		go func() {
			var err error
			for range count {
				err = errors.Join(err, out.Publish("", "q", false, false, client.Publishing{Body: make([]byte, size)}))
			}
			sent <- err
		}()
		if got := await(t, notices); got != (client.Blocking{Active: true, Reason: "low on memory"}) {
			t.Fatalf("got %+v", got)
		}
		if _, ok, err := observer.Get("q", true); !ok || ready(t, observer) >= count-1 || !s.core.Alarms().Memory {
			t.Fatalf("a get found a message: %t, %v; the alarms are %+v", ok, err, s.core.Alarms())
		}
	}()
	if got := await(t, notices); got.Active {
		t.Fatalf("got %+v", got)
	}
	must(t, await(t, sent))
	if n := ready(t, out); n != count-1 {
		t.Errorf("%d messages are ready", n)
	}
}

func TestAllowancesInADiskAlarmLetAcksThroughAndAreBounded(t *testing.T) {
	t.Parallel()
	const workers, size, allowed = 12, 900 << 10, 8 << 20
	s := startStack(t, nil)
	_, observer := s.connect(t)
	var channels []*client.Channel
	var notices []chan client.Blocking
	for range workers {
		conn, ch := s.connect(t)
		publish(t, ch, "job")
		if _, ok, err := ch.Get("q", false); !ok {
			t.Fatal("the queue is empty:", err)
		}
		channels, notices = append(channels, ch), append(notices, conn.NotifyBlocked(make(chan client.Blocking, 4)))
	}
	s.fillDisk(t)

	sent := make(chan error, workers)
	for i, ch := range channels {
		go func() {
			sent <- errors.Join(ch.Publish("", "q", false, false, client.Publishing{Body: []byte(strings.Repeat("r", size))}), ch.Ack(1, false))
		}()
		if await(t, notices[i]); i < allowed/size {
			must(t, await(t, sent))
			ready(t, ch) // which is behind its ack
		}
	}
	if n := ready(t, observer); n != allowed/size {
		t.Errorf("%d results were let in, want %d", n, allowed/size)
	}
	s.disk.full.Store(false)
	for range workers - allowed/size {
		must(t, await(t, sent))
	}
	eventually(t, func() error {
		if n := ready(t, observer); n != workers {
			return fmt.Errorf("%d results have arrived", n)
		}
		return nil
	})
}
