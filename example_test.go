package leveret_test

import (
	"context"
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/client"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A throwaway broker under an ordinary RabbitMQ client.
func Example_amqp() {
	ctx := context.Background()
	b, err := leveret.Start(ctx, leveret.Config{Temporary: true})
	check(err)
	defer b.Close()

	conn, err := amqp.Dial(b.URL())
	check(err)
	defer conn.Close()
	ch, err := conn.Channel()
	check(err)
	_, err = ch.QueueDeclare("greetings", true, false, false, false, nil)
	check(err)
	deliveries, err := ch.Consume("greetings", "", true, false, false, false, nil)
	check(err)
	check(ch.PublishWithContext(ctx, "", "greetings", false, false, amqp.Publishing{Body: []byte("hello")}))
	fmt.Printf("%s\n", (<-deliveries).Body)
	// Output: hello
}

// The same under Leveret's own client.
func Example_native() {
	ctx := context.Background()
	b, err := leveret.Start(ctx, leveret.Config{Temporary: true})
	check(err)
	defer b.Close()

	conn, err := client.Dial(ctx, b.URL(), client.Config{})
	check(err)
	defer conn.Close()
	ch, err := conn.Channel(ctx)
	check(err)
	_, err = ch.DeclareQueue(ctx, client.Queue{Name: "greetings"})
	check(err)
	greetings := make(chan string, 1)
	_, err = ch.Subscribe(ctx, "greetings", client.SubscribeOptions{}, func(_ context.Context, d *client.Delivery) error {
		greetings <- string(d.Body)
		return nil
	})
	check(err)
	check(ch.Publish(ctx, client.Message{Key: "greetings", Body: []byte("hello")}))
	fmt.Println(<-greetings)
	// Output: hello
}

// With a data directory, messages outlive the broker.
func Example_durable() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	for range 3 {
		b, err := leveret.Start(ctx, leveret.Config{DataDir: dir})
		check(err)
		conn, err := client.Dial(ctx, b.URL(), client.Config{})
		check(err)
		ch, err := conn.Channel(ctx)
		check(err)
		status, err := ch.DeclareQueue(ctx, client.Queue{Name: "jobs", Durable: true})
		check(err)
		fmt.Println("waiting:", status.Messages)
		check(ch.Publish(ctx, client.Message{Key: "jobs", Persistent: true}))
		check(conn.Close())
		check(b.Close())
	}
	// Output:
	// waiting: 0
	// waiting: 1
	// waiting: 2
}
