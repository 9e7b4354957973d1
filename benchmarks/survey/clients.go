//go:build linux

package main

import (
	"bufio"
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/rig"
)

//go:embed pika_client.py
var pikaClient string

const errandQueue = "errand"

// An errand is what a client does in one run: it sends batches of numbered messages through
// a queue, and checks their order. Careful ones are persistent, confirmed and acked singly.
type errand struct {
	bodyBytes, batch int
	careful          bool
}

// clients runs ordinary client libraries, which are slower than either broker.
func (b *bench) clients() {
	brokers, table := b.withRabbit(b.leveret(), rig.Options{}), b.contest("Client, for each message", perSecond)
	for _, client := range []struct {
		name string
		run  func(*rig.Broker, errand) cost
	}{{"amqp091-go", b.amqp091}, {"pika", b.pika}} {
		for _, careful := range []bool{false, true} {
			name := client.name
			if careful {
				name += ", confirmed and acked"
			}
			for _, e := range []errand{{bodyBytes: 100, batch: 100}, {bodyBytes: 100_000, batch: 20}} {
				table.run(name, humanize.Bytes(uint64(e.bodyBytes)), brokers, func(broker *rig.Broker, _ int) cost {
					kind, l := "classic", b.connect(broker)
					if e.careful = careful; careful {
						kind = brokers.syncing(broker)
					}
					l.declare(errandQueue, kind)
					defer l.call(&codec.QueueDelete{Queue: []byte(errandQueue)}, &codec.QueueDeleteOk{})
					return client.run(broker, e)
				})
			}
		}
	}
}

// amqp091 consumes a batch while it publishes the next, on another connection.
func (b *bench) amqp091(broker *rig.Broker, e errand) cost {
	from, to := must(amqp.Dial(broker.URL)), must(amqp.Dial(broker.URL))
	defer from.Close()
	defer to.Close()
	publisher, consumer := must(from.Channel()), must(to.Channel())
	message := amqp.Publishing{Body: noise(e.bodyBytes)(nil, 0)[:e.bodyBytes]}
	if e.careful {
		message.DeliveryMode = amqp.Persistent
		check(publisher.Confirm(false))
		check(consumer.Qos(e.batch, 0, false))
	}
	deliveries := must(consumer.Consume(errandQueue, "", !e.careful, false, false, false, nil))
	var sent, received uint64
	receive := func(upTo uint64) {
		for stalled := time.After(time.Minute); received < upTo; received++ {
			select {
			case d := <-deliveries:
				same("the length of a body", len(d.Body), e.bodyBytes)
				same("the number of a message", binary.BigEndian.Uint64(d.Body), received)
				if e.careful {
					check(d.Ack(false))
				}
			case <-stalled:
				check(fmt.Errorf("message %d has not come", received))
			}
		}
	}
	return costOf(broker, func() int {
		confirms := make([]*amqp.DeferredConfirmation, e.batch)
		for start := time.Now(); time.Since(start) < b.lasting(runFor); {
			for i := range confirms {
				binary.BigEndian.PutUint64(message.Body, sent)
				confirms[i] = must(publisher.PublishWithDeferredConfirm("", errandQueue, false, false, message))
				sent++
			}
			receive(sent - uint64(e.batch))
			for _, confirm := range confirms {
				same("a publish is confirmed", !e.careful || must(confirm.WaitContext(b.ctx)), true)
			}
		}
		receive(sent)
		return int(sent)
	})
}

// pika leaves out the time that Python takes to start and to connect.
func (b *bench) pika(broker *rig.Broker, e errand) cost {
	cmd := exec.CommandContext(b.ctx, b.Python, "-uc", pikaClient, broker.URL, errandQueue,
		fmt.Sprint(e.bodyBytes), fmt.Sprint(e.batch), fmt.Sprint(e.careful), fmt.Sprint(b.lasting(runFor).Seconds()))
	cmd.Stderr = os.Stderr
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	defer func() { check(cmd.Wait()) }()
	must(output.ReadString('\n'))
	return costOf(broker, func() (count int) {
		must(fmt.Fscan(output, &count))
		return count
	})
}
