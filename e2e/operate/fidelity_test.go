package operate

import (
	"bytes"
	"fmt"
	"net"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

// rawChannel opens channel 1 without a library, which would re-encode properties.
func (b *broker) rawChannel() (net.Conn, *amqpclient.Client) {
	conn, err := net.Dial("tcp", b.address())
	must(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	c, err := amqpclient.Open(b.t.Context(), conn, amqpclient.Login{User: b.uri.Username, Password: b.uri.Password, VHost: b.uri.Vhost})
	must(b.t, err)
	_, err = c.OpenChannel(b.t.Context())
	must(b.t, err)
	return conn, c
}

func TestMessageArrivesByteForByteThereAndBack(t *testing.T) {
	t.Parallel()
	// The names are in order, since RabbitMQ sorts them.
	headers := codec.Table("\x01ab\xff\x01bB\xff\x01cs\xff\xfe\x01du\xff\xfe\x01eI\x00\x00\x00\x01\x01fi\xff\x00\x00\x01\x01gf\x3f\xc0\x00\x00\x01hV").
		AppendValue("i", codec.BytesValue([]byte{0, 0xff})).AppendValue("j", codec.TimestampValue(1<<33)).AppendInt("k", -1).
		AppendArray("l", codec.Array{}.AppendString("x")).AppendTable("m", codec.Table{}.AppendBool("n", true))
	properties := (&codec.PropertyValues{
		ContentType: []byte{}, ContentEncoding: []byte("gzip"), Headers: headers, DeliveryMode: codec.Persistent,
		CorrelationID: []byte("\xff"), ReplyTo: []byte("r"), Expiration: []byte("3600000"), MessageID: []byte("id"), Timestamp: 1,
		Type: []byte("t"), AppID: []byte("a"), ClusterID: []byte("c"), ExplicitZeros: codec.FlagPriority,
	}).Append(nil)
	body := bytes.Repeat([]byte("0123456789\xce"), 200_000)

	home := newLeveret(t)
	home.connect().declare("q", nil)
	conn, c := home.rawChannel()
	must(t, c.Call(t.Context(), 1, &codec.TxSelect{}, &codec.TxSelectOk{}))
	frames := codec.AppendContentHeader((&codec.BasicPublish{RoutingKey: []byte("q")}).Append(nil, 1), 1, uint64(len(body)), properties)
	_, err := conn.Write(codec.AppendBody(frames, 1, body, c.MaxPayload))
	must(t, err)
	must(t, c.Call(t.Context(), 1, &codec.TxCommit{}, &codec.TxCommitOk{}))

	away := either(t, home.uri.Vhost)
	home.migrateTo(away).says(0, "Moved 1 message from 1 queue")
	away.migrateTo(home).says(0, "Moved 1 message from 1 queue")

	must(t, c.Call(t.Context(), 1, &codec.BasicGet{Queue: []byte("q"), NoAck: true}, &codec.BasicGetOk{}))
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	frame, err := amqpclient.ReadFrame(conn)
	must(t, err)
	size, got, err := codec.ParseContentHeader(frame.Payload)
	must(t, err)
	equal(t, "properties", fmt.Sprintf("%q", got), fmt.Sprintf("%q", properties))
	for got = nil; uint64(len(got)) < size; got = append(got, frame.Payload...) {
		frame, err = amqpclient.ReadFrame(conn)
		must(t, err)
	}
	equal(t, "same body", bytes.Equal(got, body), true)
}

func TestMessagesReachOnlyTheirQueueAndKeepTheirRoute(t *testing.T) {
	t.Parallel()
	from := newLeveret(t)
	source := from.connect()
	for queue, key := range map[string]string{"all": "#", "eu": "eu.*", "copy": "none"} {
		source.declare(queue, nil)
		must(t, source.QueueBind(queue, key, "amq.topic", false, nil))
	}
	source.send("amq.topic", "us.1", amqp.Publishing{Body: []byte("one queue")})
	source.send("amq.topic", "eu.1", amqp.Publishing{Body: []byte("two queues")})
	source.send("", "all", amqp.Publishing{Body: []byte("copied"), Headers: amqp.Table{"CC": []any{"copy"}}})
	source.send("", "all", amqp.Publishing{Body: []byte("by name")})

	to := either(t, from.uri.Vhost)
	from.migrateTo(to).says(0, "Moved 6 messages from 3 queues")
	target := to.connect()
	var got []string
	for _, d := range target.drain("all") {
		got = append(got, fmt.Sprintf("%s: %.15s %s %v", d.Body, d.Exchange, d.RoutingKey, d.Headers))
	}
	equal(t, "messages", got, []string{
		"one queue: amq.topic us.1 map[]",
		"two queues: leveret-migrate eu.1 map[]",
		"copied: leveret-migrate all map[CC:[copy]]",
		"by name:  all map[]",
	})
	target.holds("eu", "two queues")
	target.holds("copy", "copied")
}

func TestEveryKindOfQueueMovesAndStaysAtTheSource(t *testing.T) {
	parallelWithoutRace(t)
	from := newEither(t)
	user := from.addUser("secret")
	from.in("permissions", "set", user, "--all").exits(0)
	from.in("policies", "set", "ttl", "^many", "message-ttl=3600000").exits(0)
	source := from.connect()
	_, err := source.QueueDeclare("auto-delete", true, true, false, false, nil)
	must(t, err)
	source.send("", "auto-delete", numbered(0, 40)...)
	source.fill("single", amqp.Table{"x-single-active-consumer": true}, 40)
	source.fill("single quorum", amqp.Table{"x-single-active-consumer": true, "x-queue-type": "quorum"}, 40)
	_, err = source.QueueDeclare("transient", false, false, false, false, nil)
	must(t, err)
	source.send("", "transient", numbered(0, 40)...)
	queues := []string{"transient", "auto-delete", "single", "single quorum"}
	for i := range 12 {
		queues = append(queues, fmt.Sprint("many", i))
		source.fill(queues[len(queues)-1], nil, 40)
	}
	source.declare("priority", amqp.Table{"x-max-priority": 5})
	source.send("", "priority", amqp.Publishing{Body: []byte("low")}, amqp.Publishing{Body: []byte("high"), Priority: 5}, amqp.Publishing{Body: []byte("lower")})

	to := startLeveret(t, from.uri.Vhost)
	from.migrateTo(to).says(0, "Moved 643 messages from 17 queues")
	target := to.connectAs(user, "secret")
	for _, queue := range queues {
		equal(t, "left in "+queue, source.ready(queue), 0)
		target.holdsInOrder(queue, 40, 0)
	}
	target.holds("priority", "high", "low", "lower")
	to.in("policies").says(0, "message-ttl")
}
