package server_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	client "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// A slowLink stops reading while its lock is held.
type slowLink struct {
	net.Conn
	pause *sync.RWMutex
}

func (l slowLink) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.pause.RLock()
	defer l.pause.RUnlock()
	return n, err
}

// Workers that are busy do not read. What waits for them is far more than the budget
// has room for, yet the publisher goes on and nobody is closed.
func TestBusyConsumersOfLargeBodiesHoldUpNobody(t *testing.T) {
	for _, load := range []struct{ workers, size, count int }{{12, 6 << 20, 14}, {30, 900 << 10, 40}} {
		t.Run(strconv.Itoa(load.size), func(t *testing.T) {
			s := startStack(t, nil)
			_, out := s.connect(t)
			must(t, out.Confirm(false))
			body, bodies := bytes.Repeat([]byte("0123456789abcde"), load.size/15), make(chan bool, load.count)
			var pause sync.RWMutex
			dial := func(string, string) (net.Conn, error) {
				ours, theirs := socketPair(t) // which buffers far less than TCP on loopback
				_, err := s.Attach(theirs)
				return slowLink{ours, &pause}, err
			}
			for range load.workers {
				conn, err := client.DialConfig("amqp://guest:guest@"+s.address, client.Config{Heartbeat: time.Minute, Dial: dial})
				must(t, err)
				t.Cleanup(func() { _ = conn.Close() })
				ch, err := conn.Channel()
				must(t, err)
				deliveries, err := ch.Consume("q", "", true, false, false, false, nil)
				must(t, err)
				go func() {
					for d := range deliveries {
						bodies <- bytes.Equal(d.Body, body)
					}
				}()
			}
			func() {
				pause.Lock()
				defer pause.Unlock()
				for range load.count {
					confirm, err := out.PublishWithDeferredConfirm("", "q", false, false, client.Publishing{Body: body})
					must(t, err)
					await(t, confirm.Done())
				}
			}()
			for i := range load.count {
				if !await(t, bodies) {
					t.Fatalf("body %d is wrong", i)
				}
			}
		})
	}
}

func TestManyConsumersWithFullSocketsAreNotClosed(t *testing.T) {
	const consumers, count = 100, 30_000
	s := startStack(t, nil)
	_, ch := s.connect(t)
	for range count {
		publish(t, ch, string(make([]byte, 1000)))
	}
	ready(t, ch)
	for range consumers {
		ours, theirs := socketPair(t)
		t.Cleanup(func() { ours.Close() })
		must(t, theirs.SetWriteBuffer(4<<10))
		_, err := s.Attach(theirs)
		must(t, err)
		_, err = ours.Write(append(handshake(), on(1, &codec.BasicConsume{Queue: []byte("q"), NoAck: true})...))
		must(t, err)
	}
	allConsume := func() error {
		q, err := ch.QueueDeclarePassive("q", false, false, false, false, nil)
		if err == nil && q.Consumers != consumers {
			return fmt.Errorf("there are %d consumers", q.Consumers)
		}
		return err
	}
	eventually(t, allConsume)
	eventually(t, func() error {
		if taken := count - ready(t, ch); taken < consumers*30 {
			return fmt.Errorf("only %d messages have been taken", taken)
		}
		return nil
	})
	must(t, allConsume())
}

func TestSegmentsThatAreCutShortDuringDeliveryCostOnlyTheirMessages(t *testing.T) {
	const count = 3000
	s := startStack(t, nil)
	_, ch := s.connect(t)
	bodyOf := func(i int) string { return fmt.Sprintf("%04000d", i) }
	for i := range count {
		publish(t, ch, bodyOf(i))
	}
	var paths []string
	eventually(t, func() error {
		if paths, _ = filepath.Glob(filepath.Join(s.dir, "tmp/*/*.seg")); len(paths) < 2 {
			return fmt.Errorf("the segments are %v", paths)
		}
		return nil
	})
	must(t, ch.Qos(100, 0, false))
	deliveries := consume(t, ch)
	d := await(t, deliveries)
	must(t, os.Truncate(paths[0], 1<<20+100))
	received := 1
	for last := 0; last < count-1; received++ {
		must(t, d.Ack(false))
		d = await(t, deliveries)
		number, _ := strconv.Atoi(string(d.Body))
		if number <= last || string(d.Body) != bodyOf(number) || received < 250 && number != received {
			t.Fatalf("message %d came after %d", number, last)
		}
		last = number
	}
	if record := await(t, s.errors.records); received == count || record["msg"] != "stored data cannot be read" {
		t.Errorf("got %d messages, and the log has %v", received, record)
	}
}

func TestConnectionWithAllTheUnackedThatItMayHaveCanOpenChannels(t *testing.T) {
	const count = 40_000
	s := startStackWithin(t, 8<<20, nil)
	conn, ch := s.connect(t)
	s.converse(t, [][]byte{handshake(), bytes.Repeat(message("", "q", codec.PropertyValues{}, 0), count)})
	deliveries := consume(t, ch)
	for range 28_000 { // which is within its part of the share
		await(t, deliveries)
	}
	_, err := conn.Channel()
	must(t, err)
}
