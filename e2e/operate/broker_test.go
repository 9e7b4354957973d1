package operate

import (
	"crypto/rand"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

// A broker is a running broker, and the test's virtual host in it.
type broker struct {
	t        *testing.T
	url      string // of the API, with an administrator's login
	uri      amqp.URI
	rabbitMQ bool
}

func unique() string { return "operate-" + rand.Text()[:12] }

// startLeveret returns a new broker, which does not have the virtual host yet.
func startLeveret(t *testing.T, vhost string, configure ...func(*leveret.Config)) *broker {
	cfg := leveret.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Loops: 1,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}
	for _, change := range configure {
		change(&cfg)
	}
	running, err := leveret.Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, running.Close()) })
	uri, err := amqp.ParseURI("amqp://guest:guest@" + running.Addr().String())
	must(t, err)
	uri.Vhost = vhost
	return &broker{t: t, url: "http://guest:guest@" + running.HTTPAddr().String(), uri: uri}
}

// newLeveret returns a new broker with a new virtual host.
func newLeveret(t *testing.T) *broker {
	return startLeveret(t, unique()).withVHost()
}

// either returns the broker at E2E_HTTP_URL, or else a new Leveret. It does not
// have the virtual host yet.
func either(t *testing.T, vhost string) *broker {
	url := os.Getenv("E2E_HTTP_URL")
	if url == "" {
		return startLeveret(t, vhost)
	}
	uri, err := amqp.ParseURI(os.Getenv("E2E_AMQP_URL"))
	must(t, err)
	uri.Vhost = vhost
	b := &broker{t: t, url: url, uri: uri, rabbitMQ: true}
	t.Cleanup(func() { _ = b.run("vhosts", "delete", vhost).Run() }) // the test may have deleted it
	return b
}

func newEither(t *testing.T) *broker { return either(t, unique()).withVHost() }

func (b *broker) withVHost() *broker {
	b.run("vhosts", "add", b.uri.Vhost).exits(0)
	b.in("permissions", "set", b.uri.Username, "--all").exits(0)
	return b
}

// run prepares a command on the broker.
func (b *broker) run(args ...string) *command {
	return leveretCommand(b.t, []string{"LEVERET_URL=" + b.url}, args...)
}

// in prepares a command on the test's virtual host.
func (b *broker) in(args ...string) *command {
	return b.run(append(args, "--vhost", b.uri.Vhost)...)
}

// bareURL is that of the API without a login.
func (b *broker) bareURL() string { return "http://" + b.url[strings.LastIndex(b.url, "@")+1:] }

func (b *broker) address() string { return net.JoinHostPort(b.uri.Host, strconv.Itoa(b.uri.Port)) }

func (b *broker) addUser(password string, flags ...string) (name string) {
	name = unique()
	b.run(append([]string{"users", "add", name, "--new-password-file", file(b.t, password)}, flags...)...).exits(0)
	if b.rabbitMQ {
		b.t.Cleanup(func() { _ = b.run("users", "delete", name).Run() }) // the test may have deleted it
	}
	return name
}

func (b *broker) migrateTo(target *broker, flags ...string) *command {
	return leveretCommand(b.t, nil, append([]string{"migrate", "--from", b.url, "--to", target.url, "--vhost", b.uri.Vhost}, flags...)...)
}

// A client is a channel in confirm mode, on a connection of its own.
type client struct {
	*amqp.Channel
	t    *testing.T
	conn *amqp.Connection
}

func (b *broker) connect() client { return b.connectAs(b.uri.Username, b.uri.Password) }

func (b *broker) connectAs(user, password string) client {
	b.t.Helper()
	uri := b.uri
	uri.Username, uri.Password = user, password
	conn, err := amqp.Dial(uri.String())
	must(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	must(b.t, err)
	must(b.t, ch.Confirm(false))
	return client{ch, b.t, conn}
}

func (c client) declare(queue string, arguments amqp.Table) {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	must(c.t, err)
}

func (c client) send(exchange, key string, messages ...amqp.Publishing) {
	c.t.Helper()
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, m := range messages {
		var err error
		m.DeliveryMode = amqp.Persistent
		confirms[i], err = c.PublishWithDeferredConfirm(exchange, key, false, false, m)
		must(c.t, err)
	}
	for _, confirm := range confirms {
		equal(c.t, "confirmed", confirm.Wait(), true)
	}
}

// numbered returns messages whose bodies count up from first.
func numbered(first, n int) []amqp.Publishing {
	messages := make([]amqp.Publishing, n)
	for i := range messages {
		messages[i].Body = []byte(strconv.Itoa(first + i))
	}
	return messages
}

func (c client) fill(queue string, arguments amqp.Table, n int) {
	c.t.Helper()
	c.declare(queue, arguments)
	c.send("", queue, numbered(0, n)...)
}

func (c client) ready(queue string) int {
	c.t.Helper()
	q, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(c.t, err)
	return q.Messages
}

// drain takes all of a queue's messages.
func (c client) drain(queue string) []amqp.Delivery {
	c.t.Helper()
	all := make([]amqp.Delivery, c.ready(queue))
	deliveries, err := c.Consume(queue, "drain", true, false, false, false, nil)
	must(c.t, err)
	for i := range all {
		all[i] = <-deliveries
	}
	must(c.t, c.Cancel("drain", false))
	return all
}

// holds drains a queue, and checks its bodies.
func (c client) holds(queue string, want ...string) {
	c.t.Helper()
	var got []string
	for _, d := range c.drain(queue) {
		got = append(got, string(d.Body))
	}
	equal(c.t, "bodies in "+queue, got, want)
}
