//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/leveretmq/leveret/internal/rig"
)

type object = map[string]any

// management measures the HTTP API and the commands that use it, on brokers with few
// queues and with ten times as many. Those come from the imports, one for each run.
// RabbitMQ takes over a millisecond to import an object, which is what limits the sizes.
func (b *bench) management() {
	table := b.contest("Request or command", span)
	for _, objects := range []int{b.scaled(500), b.scaled(5000)} {
		brokers := b.withRabbit(b.leveret(), rig.Options{Management: true, Metrics: true})
		queues := (objects + b.Runs - 1) / b.Runs
		table.definitions(brokers, objects, queues)
		table.reads(brokers, queues*b.Runs)
		table.operatorCommands(brokers, queues*b.Runs)
		table.changes(brokers, counted(queues*b.Runs, "queues"))
		b.clear()
	}
}

// fetch returns the answer to a request that must succeed. It lasts until the next.
func (b *bench) fetch(method, url, body string) []byte {
	request := must(http.NewRequestWithContext(b.ctx, method, url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	answer := bytes.NewBuffer(b.answer[:0])
	must(io.Copy(answer, response.Body))
	if b.answer = answer.Bytes(); response.StatusCode/100 != 2 {
		check(fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, b.answer))
	}
	return b.answer
}

func (b *bench) api(broker *rig.Broker, method, path, body string) []byte {
	return b.fetch(method, broker.HTTPURL+"/api/"+path, body)
}

// holds checks an answer by counting, since decoding it would cost more than making it does.
func holds(answer []byte, text string, times int) {
	same("the count of "+text+" in an answer", bytes.Count(answer, []byte(text)), times)
}

// definitionsOf returns a file of durable queues and their bindings, so many objects in all.
func definitionsOf(objects, queues int) string {
	names, file := queueNames(queues), map[string][]object{}
	for _, name := range names {
		file["queues"] = append(file["queues"], object{"name": name, "durable": true, "auto_delete": false, "arguments": object{}})
	}
	for i := range objects - queues {
		file["bindings"] = append(file["bindings"], object{
			"source": "amq.direct", "destination": names[i%queues], "destination_type": "queue", "routing_key": fmt.Sprint("key-", i), "arguments": object{},
		})
	}
	return string(must(json.Marshal(file)))
}

// definitions imports a virtual host in each run, and exports it.
func (c *contest) definitions(brokers pair, objects, queues int) {
	file, size := definitionsOf(objects, queues), counted(objects, "objects")
	c.run("Import definitions", size, brokers, func(broker *rig.Broker, run int) cost {
		c.api(broker, "PUT", fmt.Sprint("vhosts/run-", run), "{}")
		return once(broker, func() { c.api(broker, "POST", fmt.Sprint("definitions/run-", run), file) })
	})
	c.repeat("Export them", size, brokers, func(broker *rig.Broker) {
		holds(c.api(broker, "GET", "definitions/run-0", ""), `"queue-`, objects)
	})
}

func (c *contest) reads(brokers pair, queues int) {
	size := counted(queues, "queues")
	for _, read := range []struct {
		measure, path, text string
		times               int
	}{
		{"The overview", "overview", `"object_totals"`, 1},
		{"A page of 100 queues", "queues?page=1", `"queue-`, min(queues, 100)},
		{"All queues", "queues", `"queue-`, queues},
	} {
		c.repeat(read.measure, size, brokers, func(broker *rig.Broker) {
			holds(c.api(broker, "GET", read.path, ""), read.text, read.times)
		})
	}
	c.repeat("Metrics", size, brokers, func(broker *rig.Broker) {
		holds(c.fetch("GET", broker.MetricsURL, ""), fmt.Sprintf("\nrabbitmq_queues %d\n", queues), 1)
	})
	c.repeat("Metrics for each object", size, brokers, func(broker *rig.Broker) {
		holds(c.fetch("GET", broker.MetricsURL+"/per-object", ""), "\nrabbitmq_queue_messages_ready{", queues)
	})
}

// changes makes one request at a time, as a script does.
func (c *contest) changes(brokers pair, size string) {
	for _, broker := range brokers {
		c.connect(broker).declare("q", brokers.syncing(broker))
	}
	for _, bodyBytes := range []int{100, 100_000} {
		payload := strings.Repeat("hare", bodyBytes/4)
		message := fmt.Sprintf(`{"routing_key":"q","payload":%q,"payload_encoding":"string","properties":{"delivery_mode":2}}`, payload)
		published := map[*rig.Broker]int{}
		c.repeat("Publish "+counted(bodyBytes, "bytes"), size, brokers, func(broker *rig.Broker) {
			holds(c.api(broker, "POST", "exchanges/%2F/amq.default/publish", message), `"routed":true`, 1)
			published[broker]++
		})
		c.run("Get "+counted(bodyBytes, "bytes"), size, brokers, func(broker *rig.Broker, run int) cost {
			count := published[broker] / (c.Runs - run)
			published[broker] -= count
			return costOf(broker, func() int {
				for range count {
					answer := c.api(broker, "POST", "queues/%2F/q/get", `{"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`)
					holds(answer, payload, 1)
				}
				return count
			})
		})
	}
	var declared int
	c.repeat("Declare a durable queue", size, brokers, func(broker *rig.Broker) {
		declared++
		c.api(broker, "PUT", fmt.Sprint("queues/%2F/declared-", declared), `{"durable":true}`)
	})
}
