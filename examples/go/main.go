// This example sends one message through a queue with amqp091-go.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

func main() {
	conn := must(amqp.Dial(cmp.Or(os.Getenv("AMQP_URL"), "amqp://localhost")))
	defer conn.Close()
	ch := must(conn.Channel())
	queue := must(ch.QueueDeclare("", false, false, true, false, nil))
	deliveries := must(ch.Consume(queue.Name, "", true, false, false, false, nil))
	hello := amqp.Publishing{Body: []byte("Hello, Leveret")}
	if err := ch.PublishWithContext(context.Background(), "", queue.Name, false, false, hello); err != nil {
		log.Panic(err)
	}
	fmt.Println(string((<-deliveries).Body))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
