package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// fullMessage has every field type, and every property that a broker only passes on.
func fullMessage(user string) amqp.Publishing {
	return amqp.Publishing{
		Headers: amqp.Table{
			"bool":    true,
			"int8":    int8(math.MinInt8),
			"uint8":   uint8(math.MaxUint8),
			"int16":   int16(math.MinInt16),
			"uint16":  uint16(math.MaxUint16),
			"int32":   int32(math.MinInt32),
			"uint32":  uint32(math.MaxUint32),
			"int64":   int64(math.MinInt64),
			"float32": float32(1.5),
			"float64": math.Pi,
			"decimal": amqp.Decimal{Scale: 2, Value: 12345},
			"string":  strings.Repeat("żółw", 100),
			"empty":   "",
			"bytes":   []byte{0, 0xCE, 0xFF},
			"time":    time.Unix(1_700_000_000, 0),
			"void":    nil,
			"array":   []any{int32(1), "two", []any{false}, amqp.Table{"four": nil}},
			"table":   amqp.Table{"inner": amqp.Table{"depth": int64(2)}},
		},
		ContentType:     "application/json",
		ContentEncoding: "gzip",
		DeliveryMode:    amqp.Persistent,
		Priority:        7,
		CorrelationId:   strings.Repeat("c", 255),
		ReplyTo:         "replies",
		MessageId:       "m-1",
		Timestamp:       time.Unix(1_600_000_000, 0),
		Type:            "order.placed",
		UserId:          user,
		AppId:           "shop",
		Body:            []byte("body"),
	}
}

func asPublished(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
		ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

func TestPropertiesArriveUnchanged(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for _, m := range []amqp.Publishing{fullMessage(shared.Username), {Body: []byte("no properties")}} {
		q := c.durableQueue()
		c.send("", q, m)
		d := c.get(q)
		equal(t, "message from a get", asPublished(d), m)
		must(t, d.Reject(true))
		equal(t, "redelivered message", asPublished(c.consume(q).next()), m)
	}
}

// edgeSizes lie around the frame size and the sizes at which storage changes its ways.
var edgeSizes = []int{
	0, 1, 8183, 8184, 8185,
	64*kib - 1, 64 * kib, 64*kib + 1,
	128*kib - 9, 128*kib - 8, 128*kib - 7,
	mib - 1, mib, mib + 1, 5*mib + 3, 100,
}

func (c *client) sendSizes(exchange, key string, mode uint8, sizes []int) {
	c.t.Helper()
	var all []amqp.Publishing
	for i, size := range sizes {
		all = append(all, amqp.Publishing{DeliveryMode: mode, Body: payload(uint64(i), size)})
	}
	c.send(exchange, key, all...)
}

// getsSizes checks the deliveries of what sendSizes sent, and returns the last.
func (s consumer) getsSizes(sizes []int) (last amqp.Delivery) {
	s.t.Helper()
	for i, size := range sizes {
		last = s.next()
		must(s.t, checkPayload(last.Body, uint64(i), size))
	}
	return last
}

func TestBodiesOfEverySizeArriveIntactAndInOrder(t *testing.T) {
	t.Parallel()
	for _, mode := range []uint8{amqp.Transient, amqp.Persistent} {
		t.Run(fmt.Sprint("delivery mode ", mode), func(t *testing.T) {
			publisher, c := connectTo(t, shared, amqp.Config{FrameSize: 8 * kib}), connect(t)
			x := c.exchange("fanout")
			pushed, fetched := c.bind(c.durableQueue(), x, ""), c.bind(c.queue(), x, "")
			sub := c.consume(pushed)
			publisher.sendSizes(x, "", mode, edgeSizes)

			must(t, sub.getsSizes(edgeSizes).Nack(true, true))
			must(t, sub.getsSizes(edgeSizes).Ack(true))
			for i, size := range edgeSizes {
				must(t, checkPayload(c.get(fetched).Body, uint64(i), size))
			}
			c.deleteQueue(fetched)
		})
	}
}

func TestMandatoryMessageIsReturnedOnlyIfUnroutable(t *testing.T) {
	t.Parallel()
	c := connect(t).unconfirmedSibling()
	x := c.exchange("direct")
	q := c.bind(c.queue(), x, "bound")
	returns := c.NotifyReturn(make(chan amqp.Return, 4))
	m := fullMessage(shared.Username)
	m.Body = payload(1, 2*mib)

	must(t, c.Publish(x, "bound", true, false, amqp.Publishing{Body: []byte("routed")}))
	must(t, c.Publish(x, "not mandatory", false, false, m))
	must(t, c.Publish(x, "unbound", true, false, m))

	r := receive(t, returns)
	equal(t, "reply code", r.ReplyCode, amqp.NoRoute)
	equal(t, "envelope", []string{r.ReplyText, r.Exchange, r.RoutingKey}, []string{"NO_ROUTE", x, "unbound"})
	equal(t, "headers", r.Headers, m.Headers)
	must(t, checkPayload(r.Body, 1, len(m.Body)))
	c.holds(q, "routed")
}
