package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const smallDiskBytes = 96 * mib

// smallDisk returns a directory on a small file system: a new tmpfs, or the one
// that is mounted at E2E_SMALL_DISK.
func smallDisk(t *testing.T) string {
	t.Helper()
	leveretOnly(t)
	if mounted := os.Getenv("E2E_SMALL_DISK"); mounted != "" {
		t.Setenv("TMPDIR", mounted)
		return t.TempDir()
	}
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", smallDiskBytes)); err != nil {
		t.Skip("needs the right to mount a file system, or E2E_SMALL_DISK: ", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// A filler publishes numbered payloads until it is told to stop, however often it is blocked.
type filler struct {
	blockings chan amqp.Blocking
	stop      chan struct{}
	confirmed chan int // how many, once it has stopped
}

func (b *broker) fill(queue string, mode uint8, size, firstID int) *filler {
	c := b.connect()
	f := &filler{c.conn.NotifyBlocked(make(chan amqp.Blocking, 1000)), make(chan struct{}), make(chan int, 1)}
	go func() {
		id := firstID
		defer func() { f.confirmed <- id }()
		for ; ; id++ {
			confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{DeliveryMode: mode, Body: payload(uint64(id), size)})
			if err != nil || !confirm.Wait() {
				return
			}
			select {
			case <-f.stop:
				id++
				return
			default:
			}
		}
	}()
	return f
}

func (f *filler) awaitBlocked(t *testing.T) {
	t.Helper()
	equal(t, "notice", receive(t, f.blockings), amqp.Blocking{Active: true, Reason: "low on disk"})
}

// drainBlocked consumes until the filler has been let go on and has stopped, and
// returns the next id.
func (f *filler) drainBlocked(c *client, queue string, size, id int) int {
	c.t.Helper()
	close(f.stop)
	sub, end := c.consume(queue), -1
	for id != end {
		select {
		case end = <-f.confirmed:
		case d := <-sub.deliveries:
			must(c.t, errors.Join(checkPayload(d.Body, uint64(id), size), d.Ack(false)))
			id++
		}
	}
	equal(c.t, "notice", receive(c.t, f.blockings).Active, false)
	must(c.t, c.Cancel(sub.tag, false))
	return id
}

func TestAFullDiskBlocksPublishersUntilConsumersHaveFreedSpace(t *testing.T) {
	for name, kind := range map[string]struct {
		mode uint8
		size int
	}{
		"persistent": {amqp.Persistent, 50 * kib}, "transient": {amqp.Transient, 50 * kib},
		"persistent blobs": {amqp.Persistent, 12 * mib}, "transient blobs": {amqp.Transient, 12 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			b := brokerOn(t, smallDisk(t), "--disk-floor", "16MiB")
			b.start()
			c := b.connect()
			q, id := c.durableQueue(), 0
			for range 2 {
				f := b.fill(q, kind.mode, kind.size, id)
				f.awaitBlocked(t)
				next := f.drainBlocked(c, q, kind.size, id)
				// The floor, the spare file and two of the journal's leave 36 MiB, in which a
				// message counts twice until a checkpoint, and more while it is in memory.
				if (next-id)*kind.size < 12*mib {
					t.Errorf("it was blocked after only %d messages", next-id)
				}
				id = next
				eventually(t, func() error {
					if left, _ := filepath.Glob(filepath.Join(b.dir, "*", "*", "*")); len(left) > 0 {
						return fmt.Errorf("%v are not freed", left)
					}
					return nil
				})
			}
			b.stop()
		})
	}
}

func fillUp(t *testing.T, dir string) (remove func()) {
	t.Helper()
	hog, err := os.Create(filepath.Join(dir, "another program's"))
	must(t, err)
	defer hog.Close()
	for block := make([]byte, 64*kib); err == nil; {
		_, err = hog.Write(block)
	}
	equal(t, "it ended with ENOSPC", errors.Is(err, syscall.ENOSPC), true)
	return func() { must(t, os.Remove(hog.Name())) }
}

func (b *broker) awaitSpare() {
	b.t.Helper()
	eventually(b.t, func() error {
		info, err := os.Stat(filepath.Join(b.dir, "spare"))
		if err == nil && info.Size() < 12*mib {
			return errors.New("the spare file is not whole")
		}
		return err
	})
}

func TestConsumersCanFreeADiskThatAnotherProgramHasFilled(t *testing.T) {
	const size, count = 50 * kib, 700
	b := brokerOn(t, smallDisk(t), "--disk-floor", "16MiB", "--journal-limit", "16MiB")
	b.start()
	c := b.connect()
	q := c.durableQueue()
	openRaw(t, b.uri).stream(to(q), size).publish(count)
	b.awaitSpare()
	fillUp(t, b.dir)
	f := b.fill(q, amqp.Persistent, size, count)
	f.awaitBlocked(t)
	declared := c.durableQueue()
	f.drainBlocked(c, q, size, 0)
	c.persist("", declared, "after")
	b.crash()
	b.start()
	b.connect().holds(declared, "after*")
}

func TestWritesThatFindTheDiskFullWaitAndLoseNothing(t *testing.T) {
	const size = 50 * kib
	b := brokerOn(t, smallDisk(t), "--disk-floor", "16MiB")
	b.start()
	c := b.connect()
	q := c.durableQueue()
	remove := fillUp(t, b.dir)
	f := b.fill(q, amqp.Persistent, size, 0)
	eventually(t, func() error {
		if len(b.logged("disk space is low, so publishers are blocked")) == 0 {
			return errors.New("there is no alarm")
		}
		return nil
	})
	declared := make(chan error)
	go func() {
		_, err := c.QueueDeclare("declared", true, false, false, false, amqp.Table{"x-padding": string(noise[:60*kib])})
		declared <- err
	}()
	remove()
	must(t, receive(t, declared))
	close(f.stop)
	confirmed := receive(t, f.confirmed)
	b.crash()
	b.start()
	must(t, b.connect().lookUpQueue("declared"))
	openRaw(t, b.uri).drain(q, size).consume(confirmed)
}

func TestAPublisherIsToldWhenItsLargeBodyWaitsForRoom(t *testing.T) {
	b := brokerOn(t, smallDisk(t), "--disk-floor", "88MiB")
	b.start()
	b.fill(b.connect().durableQueue(), amqp.Persistent, 12*mib, 0).awaitBlocked(t)
	b.crash()
}

func TestLargeDeadLettersMoveOnAFullDisk(t *testing.T) {
	const size = 12 * mib
	b := brokerOn(t, smallDisk(t), "--disk-floor", "48MiB")
	b.start()
	c := b.connect()
	dead := c.durableQueue()
	_, err := c.QueueDeclare("work", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	must(t, err)
	b.fill("work", amqp.Persistent, size, 0).awaitBlocked(t)
	must(t, c.get("work").Reject(false))
	must(t, checkPayload(receive(t, c.consume(dead).deliveries).Body, 0, size))
	b.crash()
}

func TestABrokerStartsOnADiskThatAnotherProgramHasFilled(t *testing.T) {
	const size, count = 50 * kib, 700
	b := brokerOn(t, smallDisk(t), "--disk-floor", "16MiB", "--journal-limit", "16MiB")
	b.start()
	q := b.connect().durableQueue()
	openRaw(t, b.uri).stream(to(q), size).publish(count)
	b.awaitSpare()
	b.stop()
	fillUp(t, b.dir)
	b.start()
	f := b.fill(q, amqp.Persistent, size, count)
	f.awaitBlocked(t)
	f.drainBlocked(b.connect(), q, size, 0)
	b.stop()
}

// Acks reach the journal only after the batches that are ahead of them.
func TestConsumersCanFreeADiskThatFillsWhileBatchesAreOnTheirWay(t *testing.T) {
	const size, count, burst = 50 * kib, 500, 150
	b := brokerOn(t, smallDisk(t), "--disk-floor", "16MiB")
	b.start()
	c := b.connect()
	q := c.durableQueue()
	openRaw(t, b.uri).stream(to(q), size).publish(count)
	b.awaitSpare()
	tx := b.connect().transactional()
	for id := count; id < count+burst; id++ {
		must(t, tx.Publish("", q, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: payload(uint64(id), size)}))
	}
	tx.roundTrip()
	fillUp(t, b.dir)
	committed := make(chan error)
	go func() { committed <- tx.TxCommit() }()
	must(t, receive(t, committed))
	f := b.fill(q, amqp.Persistent, size, count+burst)
	f.awaitBlocked(t)
	f.drainBlocked(b.connect(), q, size, 0)
	b.stop()
}
