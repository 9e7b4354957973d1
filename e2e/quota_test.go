package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// refusedAtOpen returns the whole of the close that answers the tenant's connection.open.
func (u tenant) refusedAtOpen() string {
	u.t.Helper()
	r := dialRaw(u.t, u.login(tenantPassword))
	r.logIn()
	r.write(on(0, &defaultTuning, &codec.ConnectionOpen{VirtualHost: []byte(u.vhost)}))
	return fmt.Sprint(r.closure())
}

func TestLimitsAreStoredListedAndValidated(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	for _, holder := range []struct{ path, field, own, foreign string }{
		{"vhost-limits/" + u.vhost, `"vhost":"` + u.vhost + `"`, "max-queues", "max-channels"},
		{"user-limits/" + u.name, `"user":"` + u.name + `"`, "max-channels", "max-queues"},
	} {
		u.answers("GET", holder.path, "", 200, "[]")
		u.answers("PUT", holder.path+"/max-connections", `{"value":5}`, 204, "")
		u.answers("PUT", holder.path+"/"+holder.own, `{"value":-1}`, 204, "")
		u.answers("PUT", holder.path+"/"+holder.foreign, `{"value":1}`, 400, "")
		u.answers("PUT", holder.path+"/max-connections", `{"value":"6"}`, 400, "")
		u.answers("PUT", holder.path+"/max-connections", `{}`, 400, `{"error":"bad_request","reason":"[{key_missing,value}]"}`)
		u.answers("GET", holder.path, "", 200, `[{`+holder.field+`,"value":{"max-connections":5,"`+holder.own+`":-1}}]`)
		u.remove(holder.path + "/" + holder.own)
		u.answers("GET", holder.path, "", 200, `[{`+holder.field+`,"value":{"max-connections":5}}]`)
		u.answers("GET", holder.path+"-missing", "", 404, "")
	}
}

func TestLimitsRefuseInRabbitMQsWords(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	u.put("vhost-limits/"+u.vhost+"/max-queues", `{"value":1}`)
	c := u.connect()
	c.declareAs(c.declareAs("first"))
	failsPrecondition(t, c.sibling().tryDeclare("second"), "cannot declare queue 'second': queue limit in vhost '%s' (1) is reached", u.vhost)

	u.put("user-limits/"+u.name+"/max-channels", `{"value":0}`)
	closed := c.conn.NotifyClose(make(chan *amqp.Error, 1))
	_, _ = c.conn.Channel()
	contains(t, "text", refused(t, receive(t, closed), amqp.NotAllowed), "has reached the maximum allowed user limit of (0)")

	refusal := func(format string, args ...any) string {
		return fmt.Sprint(closing(0, codec.NotAllowed, fmt.Sprintf(format, args...), codec.IDConnectionOpen))
	}
	u.put("user-limits/"+u.name+"/max-connections", `{"value":0}`)
	equal(t, "close", u.refusedAtOpen(), refusal("connection refused for user '%s': user connection limit (0) is reached", u.name))
	u.put("vhost-limits/"+u.vhost+"/max-connections", `{"value":0}`)
	equal(t, "close", u.refusedAtOpen(), refusal("access to vhost '%s' refused for user '%s': connection limit (0) is reached", u.vhost, u.name))
}

// RabbitMQ counts connections and channels some time after they open and close.
func TestLimitsCountWhatIsOpenNow(t *testing.T) {
	t.Parallel()
	u := startBroker(t, "--loops", "2").management().tenant("").permitAll()
	u.put("vhost-limits/"+u.vhost+"/max-connections", `{"value":2}`)
	u.put("vhost-limits/"+u.vhost+"/max-queues", `{"value":1}`)
	u.put("user-limits/"+u.name+"/max-channels", `{"value":2}`)
	first, second := u.connect(), u.connect()
	contains(t, "refusal", u.refusedAtOpen(), "connection limit (2) is reached")
	first.consumeAutoAck("amq.rabbitmq.reply-to")
	first.deleteQueue(first.queue())
	first.queue()

	must(t, second.Close())
	second.sibling()
	_, err := second.conn.Channel()
	equal(t, "a third channel fails", err != nil, true)
	eventually(t, func() error {
		_, err := dial(t, u.login(tenantPassword), amqp.Config{})
		return err
	})
	first.sibling()
}
