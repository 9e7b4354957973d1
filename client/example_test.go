package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/client"
)

// startBroker stands in for a broker that runs elsewhere.
func startBroker(ctx context.Context) (address string, stop func()) {
	b, err := leveret.Start(ctx, leveret.Config{Temporary: true})
	check(err)
	return b.URL(), func() { check(b.Close()) }
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx := context.Background()
	address, stop := startBroker(ctx)
	defer stop()

	conn, err := client.Dial(ctx, address, client.Config{})
	check(err)
	defer conn.Close()
	ch, err := conn.Channel(ctx)
	check(err)

	check(ch.DeclareExchange(ctx, client.Exchange{Name: "events", Type: client.Topic, Durable: true}))
	_, err = ch.DeclareQueue(ctx, client.Queue{Name: "orders", Durable: true})
	check(err)
	check(ch.Bind(ctx, client.Binding{Queue: "orders", Exchange: "events", Key: "order.*"}))
	check(ch.Publish(ctx, client.Message{Exchange: "events", Key: "order.paid", Body: []byte("42"), Persistent: true}))

	handled := make(chan struct{})
	_, err = ch.Subscribe(ctx, "orders", client.SubscribeOptions{}, func(_ context.Context, d *client.Delivery) error {
		fmt.Printf("%s: %s\n", d.Key, d.Body)
		close(handled)
		return nil // which acks it
	})
	check(err)
	<-handled
	// Output: order.paid: 42
}

func ExampleChannel_PublishAsync() {
	ctx := context.Background()
	address, stop := startBroker(ctx)
	defer stop()

	conn, err := client.Dial(ctx, address, client.Config{})
	check(err)
	defer conn.Close()
	ch, err := conn.Channel(ctx)
	check(err)
	_, err = ch.DeclareQueue(ctx, client.Queue{Name: "jobs"})
	check(err)

	for i := range 1000 {
		_, err := ch.PublishAsync(ctx, client.Message{Key: "jobs", Body: fmt.Append(nil, i)})
		check(err)
	}
	fmt.Println(ch.Flush(ctx))

	confirmation, err := ch.PublishAsync(ctx, client.Message{Key: "no such queue"})
	check(err)
	fmt.Println(errors.Is(confirmation.Wait(ctx), client.ErrUnroutable))
	// Output:
	// <nil>
	// true
}
