package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/internal/testcert"
)

// lookUp returns what a dotted name stands for in JSON, or nil.
func lookUp(value any, name string) any {
	for key := range strings.SplitSeq(name, ".") {
		if list, ok := value.([]any); ok {
			i, err := strconv.Atoi(key)
			if value = len(list); err == nil && i < len(list) {
				value = list[i]
			}
		} else {
			fields, _ := value.(map[string]any)
			value = fields[key]
		}
	}
	return value
}

func (m management) fetch(path string) (value any) {
	m.t.Helper()
	_, text := m.call("GET", path, "")
	must(m.t, json.Unmarshal([]byte(text), &value))
	return value
}

// shows waits until a path has fields, each written as name=value. The length of a list is "#".
func (m management) shows(path, fields string) {
	m.t.Helper()
	eventually(m.t, func() error {
		value := m.fetch(path)
		for field := range strings.FieldsSeq(fields) {
			name, want, _ := strings.Cut(field, "=")
			if got := fmt.Sprint(lookUp(value, name)); got != want {
				return fmt.Errorf("%s: %s is %s, want %s", path, name, got, want)
			}
		}
		return nil
	})
}

func TestHTTPAndAMQPShareTopologyAndMessages(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	c, v := u.administrator(), u.vhost
	u.put("exchanges/"+v+"/x", `{"type":"headers"}`)
	u.put("queues/"+v+"/q", `{"durable":true,"arguments":{"x-max-length":9}}`)
	bindings := "bindings/" + v + "/e/x/q/q"
	u.answers("POST", bindings, `{"routing_key":"a/b%","arguments":{"n":1}}`, 201, "")
	_, err := c.QueueDeclare("q", true, false, false, false, amqp.Table{"x-max-length": int16(9)})
	must(t, err)

	large := strings.Repeat("0123456789", 150*kib)
	publish := `{"routing_key":"k","payload":"` + large + `","payload_encoding":"string","properties":{"delivery_mode":2,"headers":{"n":1}}}`
	u.answers("POST", "exchanges/"+v+"/x/publish", publish, 200, `{"routed":true}`)
	if d := c.get("q"); string(d.Body) != large || !reflect.DeepEqual(d.Headers, amqp.Table{"n": int64(1)}) || d.Ack(false) != nil {
		t.Fatalf("got %d bytes with %v", len(d.Body), d.Headers)
	}
	u.remove(bindings + "/" + url.PathEscape(lookUp(u.fetch(bindings), "0.properties_key").(string)))
	u.answers("POST", "exchanges/"+v+"/x/publish", publish, 200, `{"routed":false}`)

	c.publish("", "q", "1", "2")
	u.answers("POST", "queues/"+v+"/q/get", `{"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`, 200,
		`[{"exchange":"","routing_key":"q","redelivered":false,"message_count":1,"properties":{"delivery_mode":1},`+
			`"payload":"1","payload_encoding":"string","payload_bytes":1}]`)
	u.answers("POST", "queues/"+v+"/q/get", `{"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}`, 200, "")
	c.awaitReady("q", 1)
	u.remove("queues/" + v + "/q/contents")
	c.holds("q")
	u.remove("queues/" + v + "/q")
	awaitGone(t, c.lookUpQueue, "q")
}

func TestHTTPShowsWhatClientsHaveDone(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("management").permitAll()
	c, v := u.connect(), u.vhost
	x := c.exchange("fanout")
	deep, shallow := c.bind(c.queue(), x, ""), c.bind(c.queue(), x, "")
	c.publish(x, "", "a", "b", "c", "d", "e")
	c.publish("amq.direct", "", "lost")
	c.purge(shallow)
	must(t, c.Qos(2, 0, false))
	must(t, c.consume(deep).next().Ack(false))

	own := u.as(u.name, tenantPassword)
	own.shows("queues/"+v+"/"+deep, "messages=4 messages_ready=2 messages_unacknowledged=2 message_bytes=4 consumers=1 "+
		"message_stats.publish=5 message_stats.deliver=3 message_stats.ack=1 consumer_details.0.prefetch_count=2")
	own.shows("queues?page=1&page_size=1&sort=messages&sort_reverse=true", "total_count=2 items.0.name="+deep)
	own.shows("exchanges/"+v+"/"+x, "message_stats.publish_in=5 message_stats.publish_out=10")
	own.shows("channels", "#=1 0.messages_unacknowledged=2 0.confirm=true 0.message_stats.confirm=6 0.message_stats.drop_unroutable=1")
	own.shows("consumers", "#=1 0.queue.name="+deep)
	u.shows("vhosts/"+v, "messages=4 message_stats.publish=6 message_stats.deliver_get=3")
}

func TestHTTPClosesConnectionsWithAReason(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("management").permitAll()
	first, second := u.connect(), u.connect()
	closes := func(c *client) chan *amqp.Error { return c.conn.NotifyClose(make(chan *amqp.Error, 1)) }
	firstClosed, secondClosed := closes(first), closes(second)
	path := "connections/" + url.PathEscape(first.socket.LocalAddr().String()+" -> "+first.socket.RemoteAddr().String())
	u.shows("connections/username/"+u.name, "#=2")
	u.shows(path, "user="+u.name)

	r, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, u.base+"/api/"+path, nil)
	must(t, err)
	r.Header.Set("X-Reason", "moving house")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	must(t, response.Body.Close())
	equal(t, "reason", receive(t, firstClosed).Reason, "CONNECTION_FORCED - moving house")
	second.roundTrip()
	u.remove("connections/username/" + u.name)
	equal(t, "code", receive(t, secondClosed).Code, amqp.ConnectionForced)
}

func TestTotalsOutliveWhatTheyCounted(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--loops", "2")
	m := b.management()
	m.answers("GET", "health/checks/ready-to-serve-clients", "", 200, "")
	u := m.tenant("").permitAll()
	for range 2 { // one on each loop
		c := u.connect()
		q := c.queueWith("a", "b", "c")
		must(t, c.get(q).Reject(true))
		c.get(q)
	}
	const counted = " message_stats.publish=6 message_stats.get=4 message_stats.redeliver=2 churn_rates.queue_created=2 churn_rates.connection_created=2"
	m.shows("overview", "queue_totals.messages_ready=4 queue_totals.messages_unacknowledged=2 object_totals.channels=2"+counted)
	m.remove("connections/username/" + u.name)
	m.shows("overview", "queue_totals.messages_ready=6 queue_totals.messages_unacknowledged=0 object_totals.queues=2"+counted)
	m.remove("vhosts/" + u.vhost)
	m.shows("overview", "queue_totals.messages=0 object_totals.queues=0 object_totals.exchanges=6 object_totals.connections=0 "+
		"object_totals.channels=0 churn_rates.queue_deleted=2"+counted)
}

func TestListsFollowQueuesThroughEveryChange(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	m, c := b.management(), b.connect()
	names := numbers(1100) // more than the census takes at once, and more than a page
	for _, name := range names {
		_, err := c.QueueDeclare(name, name == "1", false, false, true, nil)
		must(t, err)
	}
	c.consumeAutoAck("amq.rabbitmq.reply-to")
	c.persist("", "1", "a", "b", "c")
	m.shows("queues?columns=name,messages", "#=1100 0.messages=3 1099.name=999")
	m.put("policies/%2F/p", `{"pattern":"^1$","definition":{"max-length":2}}`)
	c.deleteQueue("999")
	m.shows("queues?page=1&page_size=1", "total_count=1099 items.0.messages=2 items.0.policy=p")
	b.stop()
	b.start()
	b.management().shows("queues", "#=1 0.messages=2 0.message_bytes=2 0.effective_policy_definition.max-length=2")
}

func TestHistoryStartsWhenItIsAskedFor(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	m, c := b.management(), b.connect()
	q := c.queueWith("a")
	const span = "?lengths_age=600&lengths_incr=1"
	m.shows("queues/%2F/"+q+span, "messages_details.samples.0.sample=1")
	m.shows("overview"+span, "queue_totals.messages_details.samples.0.sample=1")
	c.publish("", q, "b")
	m.shows("queues/%2F/"+q+span, "messages_details.samples.0.sample=2")
	m.shows("overview"+span, "queue_totals.messages_details.samples.0.sample=2")
}

func TestAnAlarmShowsInChecksAndConnections(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--disk-floor", "1PiB")
	m, c := b.management(), b.connect()
	m.shows("health/checks/alarms", "status=failed alarms.0.resource=disk")
	m.shows("nodes", "0.disk_free_alarm=true")
	m.shows("connections", "0.state=blocking")
	m.answers("GET", "aliveness-test/%2F", "", 200, "")
	must(t, c.Publish("", "", false, false, amqp.Publishing{}))
	m.shows("connections", "0.state=blocked")
	m.remove("connections/username/guest")
	m.shows("connections", "#=0")
	c.drop()
}

func TestHTTPRefusesWhatAMQPCouldNotCarry(t *testing.T) {
	t.Parallel()
	m, long := startBroker(t).management(), strings.Repeat("n", 256)
	m.put("queues/%2F/q", "")
	publish := func(key, properties string) string {
		return `{"routing_key":"` + key + `","properties":{` + properties + `},"payload":"","payload_encoding":"string"}`
	}
	const direct = "exchanges/%2F/amq.direct/publish"
	for _, tc := range []struct{ method, path, body, reason string }{
		{"PUT", "queues/%2F/" + long, "", "255 bytes"},
		{"PUT", "exchanges/%2F/%FF", "", "UTF-8"},
		{"PUT", "queues/%2F/a%0Ab", "", "line break"},
		{"PUT", "queues/%2F/own", `{"exclusive":true}`, "exclusive"},
		{"PUT", "queues/%2F/amq.rabbitmq.reply-to", "", "reply-to"},
		{"POST", "bindings/%2F/e/amq.direct/q/q", `{"routing_key":"` + long + `"}`, "routing_key is longer"},
		{"POST", direct, publish(long, ""), "routing_key is longer"},
		{"POST", direct, publish("", `"type":"`+long+`"`), "type is longer"},
		{"POST", direct, publish("", `"priority":256`), "priority has the wrong type"},
		{"POST", direct, publish("", `"headers":{"a":"`+strings.Repeat(long, 512)+`"}`), "properties take more"},
		{"POST", "queues/%2F/q/get", `{"count":1,"ackmode":"ack_requeue_true","encoding":"auto","truncate":-1}`, "negative"},
		{"PUT", "parameters/shovel/%2F/s", "{}", "not supported"},
	} {
		if status, answer := m.call(tc.method, tc.path, tc.body); status != http.StatusBadRequest || !strings.Contains(answer, tc.reason) {
			t.Errorf("%s %.60s: got %d %.200s, want 400 with %q", tc.method, tc.path, status, answer, tc.reason)
		}
	}
}

func TestHTTPSServesTheCertificateThatIsInItsFile(t *testing.T) {
	t.Parallel()
	authority, dir := testcert.NewAuthority(t), t.TempDir()
	files := authority.Write(dir, "first")
	address := startBroker(t, "--tls-http", "--tls-cert", files.Cert, "--tls-key", files.Key).logged("ready")[0]["http"].(string)
	get := func(path string) (int, *tls.ConnectionState) {
		web := http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(), DisableKeepAlives: true}, Timeout: patience}
		response, err := web.Get("https://guest:guest@" + address + "/api/health/checks/" + path)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode, response.TLS
	}
	status, _ := get("protocol-listener/https")
	equal(t, "listener", status, 200)
	authority.Write(dir, "second")
	status, state := get("certificate-expiration/100/years")
	equal(t, "expiry", status, 503)
	equal(t, "certificate", state.PeerCertificates[0].Subject.CommonName, "second")
}
