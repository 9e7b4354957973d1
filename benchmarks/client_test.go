package benchmarks

import (
	"context"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/client"
)

// BenchmarkClients runs one plain program on each Go client, through an embedded broker.
// On one connection it publishes with confirms, waiting for them after each batch. On
// another it acks each delivery. An op is one message.
func BenchmarkClients(b *testing.B) {
	for _, size := range []int{16, 1024} {
		b.Run(fmt.Sprintf("%dB/native", size), func(b *testing.B) { measureProgram(b, size, nativeProgram) })
		b.Run(fmt.Sprintf("%dB/amqp091", size), func(b *testing.B) { measureProgram(b, size, amqpProgram) })
	}
}

const programQueue, programBatch = "plain", 1000

// A program connects, has each delivery counted, and returns how it publishes a batch.
type program func(b *testing.B, url string, count func()) (publish func(body []byte, messages int))

func measureProgram(b *testing.B, size int, start program) {
	left, done, body := b.N, make(chan struct{}), make([]byte, size)
	publish := start(b, embeddedURL(b), func() {
		if left--; left == 0 {
			close(done)
		}
	})
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += programBatch {
		publish(body, min(programBatch, b.N-sent))
	}
	<-done
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}

func succeed(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func nativeProgram(b *testing.B, url string, count func()) func([]byte, int) {
	ctx := b.Context()
	open := func() *client.Channel {
		conn, err := client.Dial(ctx, url, client.Config{})
		succeed(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		ch, err := conn.Channel(ctx)
		succeed(b, err)
		return ch
	}
	publisher, consumer := open(), open()
	_, err := consumer.DeclareQueue(ctx, client.Queue{Name: programQueue})
	succeed(b, err)
	_, err = consumer.Subscribe(ctx, programQueue, client.SubscribeOptions{}, func(context.Context, *client.Delivery) error {
		count()
		return nil
	})
	succeed(b, err)
	return func(body []byte, messages int) {
		for range messages {
			_, err := publisher.PublishAsync(ctx, client.Message{Key: programQueue, Body: body})
			succeed(b, err)
		}
		succeed(b, publisher.Flush(ctx))
	}
}

func amqpProgram(b *testing.B, url string, count func()) func([]byte, int) {
	ctx := b.Context()
	open := func() *amqp.Channel {
		conn, err := amqp.Dial(url)
		succeed(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		ch, err := conn.Channel()
		succeed(b, err)
		return ch
	}
	publisher, consumer := open(), open()
	_, err := consumer.QueueDeclare(programQueue, false, false, false, false, nil)
	succeed(b, err)
	succeed(b, publisher.Confirm(false))
	succeed(b, consumer.Qos(client.DefaultPrefetch, 0, false))
	deliveries, err := consumer.Consume(programQueue, "", false, false, false, false, nil)
	succeed(b, err)
	go func() {
		for d := range deliveries {
			_ = d.Ack(false) // it fails only once the connection is closed
			count()
		}
	}()
	return func(body []byte, messages int) {
		var last *amqp.DeferredConfirmation
		for range messages {
			last, err = publisher.PublishWithDeferredConfirmWithContext(ctx, "", programQueue, false, false, amqp.Publishing{Body: body})
			succeed(b, err)
		}
		if !last.Wait() {
			b.Fatal("a publish was refused")
		}
	}
}
