package differential

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

// statisticsLag bounds the wait for RabbitMQ's figures, which come every five seconds.
const statisticsLag = 90 * time.Second

// A site is one broker's management API, with what stands for each placeholder there.
type site struct {
	t          *testing.T
	amqp, http string
	names      map[string]string
}

// sites are RabbitMQ and Leveret, each with a new virtual host {v}, and a user for
// each tag who has no permission in that.
type sites [2]*site

var userTags = []string{"management", "monitoring", "administrator"}

func newSites(t *testing.T) sites {
	amqpURL, httpURL := os.Getenv("E2E_AMQP_URL"), os.Getenv("E2E_HTTP_URL")
	if amqpURL == "" || httpURL == "" {
		t.Skip("needs E2E_AMQP_URL and E2E_HTTP_URL")
	}
	t.Parallel()
	uri, err := amqp.ParseURI(amqpURL)
	must(t, err)
	b, err := leveret.Start(t.Context(), leveret.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Loops: 2, Logger: slog.New(slog.DiscardHandler),
		FirstUser: uri.Username, FirstPassword: uri.Password,
	})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	login, vhost := url.UserPassword(uri.Username, uri.Password).String()+"@", "http-"+rand.Text()
	both := sites{
		{t: t, amqp: amqpURL, http: strings.TrimSuffix(httpURL, "/")},
		{t: t, amqp: "amqp://" + login + b.Addr().String(), http: "http://" + login + b.HTTPAddr().String()},
	}
	for _, s := range both {
		s.names = map[string]string{"{v}": vhost}
		t.Cleanup(func() {
			s.call("DELETE vhosts/{v}")
			s.call(`POST users/bulk-delete {"users":["{v}-` + strings.Join(userTags, `","{v}-`) + `"]}`)
		})
	}
	both.agree("PUT vhosts/{v}")
	for _, tag := range userTags {
		both.agree(`PUT users/{v}-` + tag + ` {"password_hash":"kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR","tags":"` + tag + `"}`)
	}
	return both
}

// call makes a request that is written as "[TAG: ]METHOD PATH[ BODY]", and returns the
// answer's fields by their dotted names.
func (s *site) call(line string) fields {
	s.t.Helper()
	for placeholder, name := range s.names {
		line = strings.ReplaceAll(line, placeholder, url.PathEscape(name))
	}
	method, rest, _ := strings.Cut(line, " ")
	tag, asUser := strings.CutSuffix(method, ":")
	if asUser {
		method, rest, _ = strings.Cut(rest, " ")
	}
	path, body, _ := strings.Cut(rest, " ")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.t.Context()), time.Minute) // clean-ups call it too
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, s.http+"/api/"+path, strings.NewReader(body))
	must(s.t, err)
	if r.Header.Set("Content-Type", "application/json"); asUser {
		r.SetBasicAuth(s.names["{v}"]+"-"+tag, "test12")
	}
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	answer := fields{"HTTP status": response.Status, "HTTP location": response.Header.Get("Location")}
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); len(text) > 0 {
		must(s.t, decoder.Decode(&parsed))
		answer.add("", parsed)
	}
	return answer
}

// agree checks that requests get the same answers. After " ~ ", a line has the
// fields of which only the type must be the same, or * for all.
func (both sites) agree(lines ...string) {
	both[0].t.Helper()
	for _, line := range lines {
		both.agreeBy(time.Now(), line)
	}
}

// settle is agree for figures that RabbitMQ shows late.
func (both sites) settle(lines ...string) {
	both[0].t.Helper()
	deadline := time.Now().Add(statisticsLag)
	for _, line := range lines {
		both.agreeBy(deadline, line)
	}
}

func (both sites) agreeBy(deadline time.Time, line string) {
	both[0].t.Helper()
	request, loose, _ := strings.Cut(line, " ~ ")
	for {
		differences := differ(both[0].call(request), both[1].call(request), strings.Fields(loose))
		if differences == nil {
			return
		} else if time.Now().After(deadline) {
			both[0].t.Errorf("%s\n\t%s", request, strings.Join(differences, "\n\t"))
			return
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func TestChangesOverHTTPAreAnsweredAsByRabbitMQ(t *testing.T) {
	const q, x, b = "queues/{v}/", "exchanges/{v}/", "bindings/{v}/e/x/q/q"
	newSites(t).agree(
		"PUT "+q+"q {}", "PUT "+q+`q {"durable":"false"}`, "PUT "+q+`q {"durable":true}`, "PUT "+q+"amq.q {}", "PUT queues/{v}-not/q {}",
		"PUT "+q+`a%20b%2F%C3%A9 {"durable":true,"auto_delete":true,"arguments":{"x-max-length":5,"a":[1.0,{"b":true}]}}`,
		"PUT "+q+`quorum {"durable":true,"arguments":{"x-queue-type":"quorum"}}`, "PUT "+q+`typed {"type":"quorum","arguments":[]}`,
		"PUT "+q+`bad {"arguments":{"a":null}}`, "PUT "+q+`bad {"arguments":{"x-message-ttl":"a"}}`, "PUT "+q+"bad {",
		"GET queues/{v}?columns=name,vhost,type,durable,auto_delete,exclusive,arguments",
		"GET "+q+"q?disable_stats=true&columns=name,policy,messages,state", "GET "+q+"not", "GET queues/{v}-not",

		"PUT "+x+`x {"type":"topic"}`, "PUT "+x+`x {"type":"topic"}`, "PUT "+x+`x {"type":"direct"}`, "PUT "+x+"plain {}",
		"PUT "+x+`y {"type":"fanout","internal":true,"durable":true,"arguments":{"alternate-exchange":"x"}}`,
		"PUT "+x+`bad {"type":"bad"} ~ reason`, "PUT "+x+"amq.x {}", "PUT "+x+"amq.default {}",
		"GET "+x+"y", "GET "+x+"amq.default", "GET "+x+"not", "GET exchanges/{v}?page=1&name=^[^a]|t$&use_regex=true ~ total_count",

		"POST "+b+" {}", "POST "+b+` {"routing_key":"a.#"}`, "POST "+b+` {"routing_key":"a b/~é%_-*+"}`,
		`POST bindings/{v}/e/x/e/y {"routing_key":"k"}`, `POST bindings/{v}/e/y/q/q {"routing_key":"k","arguments":{"a":1}} ~ location`,
		"POST bindings/{v}/e/x/q/a%20b%2F%C3%A9 {} ~ location", "POST bindings/{v}/e/x/q/not {}", "POST bindings/{v}/e/not/q/q {}",
		"POST bindings/{v}/e/amq.default/q/q {}", "GET "+b, "GET "+b+"/~", "GET "+b+"/a.%2523", "GET "+b+"/a.%23", "GET "+b+"/not",
		"GET bindings/{v}/e/x/q/not", "GET bindings/{v}/e/amq.default/q/q/q", "GET bindings/{v}/e/x/e/y/k", "GET bindings/{v}-not",
		"GET "+q+"q/bindings", "GET "+x+"y/bindings/destination", "GET "+x+"x/bindings/source",
		"GET "+x+"amq.default/bindings/source?sort=destination", "GET bindings/{v}?sort=routing_key&columns=routing_key",
		"DELETE "+b+"/~", "DELETE "+b+"/~", "DELETE bindings/{v}/e/x/e/y/k", "DELETE bindings/{v}/e/amq.default/q/q/q",

		"DELETE "+x+"x?if-unused=true", "DELETE "+x+"x", "DELETE "+x+"x", "DELETE "+x+"amq.direct", "DELETE "+x+"amq.default",
		"DELETE "+q+"q/contents", "DELETE "+q+"not/contents",
		"DELETE "+q+"q?if-empty=true&if-unused=true", "DELETE "+q+"q",
		"POST users/bulk-delete {}", `POST users/bulk-delete {"users":["{v}-not"]}`,
	)
}

func TestMessagesOverHTTPAreAnsweredAsByRabbitMQ(t *testing.T) {
	publish := func(exchange, key, properties, payload string) string {
		return fmt.Sprintf(`POST exchanges/{v}/%s/publish {"routing_key":%q,"properties":{%s},%s}`, exchange, key, properties, payload)
	}
	get := func(queue, mode, more string) string {
		return fmt.Sprintf(`POST queues/{v}/%s/get {"ackmode":%q,%s}`, queue, mode, more)
	}
	const text, all = `"payload":"héllo","payload_encoding":"string"`, `"count":9,"encoding":"auto"`
	newSites(t).agree(
		`PUT queues/{v}/q {"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`, "PUT queues/{v}/dead {}",
		`PUT queues/{v}/full {"arguments":{"x-max-length":0,"x-overflow":"reject-publish"}}`, `PUT exchanges/{v}/inner {"internal":true}`,
		publish("amq.default", "q", "", text), publish("amq.default", "q", "", `"payload":"/wA=","payload_encoding":"base64"`),
		publish("amq.default", "q", `"delivery_mode":2,"priority":0,"timestamp":5,"content_type":"t","content_encoding":"e","message_id":"",`+
			`"correlation_id":"c","reply_to":"r","expiration":"600000","type":"t","app_id":"a","headers":{"a":1.0,"b":[-1,{"c":true}],"d":{}}`, text),
		publish("amq.direct", "q", "", text), publish("amq.default", "full", "", text), publish("not", "q", "", text),
		publish("inner", "q", "", text), publish("amq.default", "q", `"user_id":"other"`, text),
		`POST exchanges/{v}/amq.direct/publish {"properties":{},"routing_key":""}`,
		get("q", "ack_requeue_true", all), get("q", "reject_requeue_true", `"count":"2","encoding":"base64","truncate":2`),
		get("q", "ack_requeue_false", `"count":1,"encoding":"auto"`), get("q", "reject_requeue_false", `"count":1,"encoding":"auto"`),
		get("q", "other", all), get("q", "ack_requeue_true", `"count":1,"encoding":"other"`), get("not", "ack_requeue_true", all),
		"POST queues/{v}/q/get {}", "DELETE queues/{v}/q?if-empty=true", "DELETE queues/{v}/q/contents", get("q", "ack_requeue_true", all),

		"administrator: "+publish("amq.default", "q", "", text), "administrator: "+get("q", "ack_requeue_true", all),
		`PUT permissions/{v}/{v}-management {"configure":"","write":"","read":""}`,
		"management: "+publish("amq.default", "q", "", text), "management: "+get("q", "ack_requeue_true", all),
		"management: PUT queues/{v}/new {}", "management: DELETE queues/{v}/q", "management: DELETE queues/{v}/q/contents",
		"management: POST bindings/{v}/e/amq.direct/q/q {}", "management: GET queues?columns=name", "management: GET aliveness-test/{v}",
	)
}

func TestListsAndChecksAreAnsweredAsByRabbitMQ(t *testing.T) {
	both := newSites(t)
	both.agree("PUT queues/{v}/b {}", `PUT queues/{v}/a1 {"arguments":{"n":10}}`, `PUT queues/{v}/A2 {"arguments":{"n":9}}`)
	for _, query := range []string{
		"page=1&page_size=2", "page=2&page_size=2", "page=9", "page=0", "page=x", "page=1&page_size=501", "page=1&name=a", "name=a",
		"page=1&name=^a.$&use_regex=true", "page=1&name=(&use_regex=true", "page=1&name=z", "page=2&name=z", "sort_reverse=true",
		"sort=name&sort_reverse=true&page=1&page_size=1", "sort=other", "sort=arguments.n&page=1&name=a",
	} {
		both.agree("GET queues/{v}?columns=name,arguments,other&" + query)
	}
	both.agree("GET users?page=1&page_size=2&name={v}&columns=name,tags ~ total_count", "GET cluster-name ~ name", "GET version ~ *",
		"GET aliveness-test/{v}", "GET aliveness-test/{v}-not", "GET healthchecks/node", "GET parameters/shovel/{v}", "GET nodes/not",
		"GET connections/not", "DELETE connections/not", "GET channels/not", "DELETE connections/username/{v}-not")
	for _, check := range []string{
		"alarms", "local-alarms", "virtual-hosts", "node-is-quorum-critical", "is-in-service", "below-node-connection-limit",
		"ready-to-serve-clients", "metadata-store/initialized", "metadata-store/initialized/with-data", "reached-target-cluster-size",
		"quorum-queues-without-elected-leaders/vhost/{v}/pattern/a", "certificate-expiration/1/days", "certificate-expiration/1/x",
		"certificate-expiration/x/days", "port-listener/1 ~ *", "port-listener/x", "protocol-listener/amqp091,http ~ *", "protocol-listener/mqtt ~ *",
	} {
		both.agree("GET health/checks/" + check)
	}
	for _, tag := range userTags[:2] {
		for _, path := range []string{
			"queues", "queues/{v}", "queues/{v}/b", "queues/{v}/b/bindings", "exchanges", "exchanges/{v}", "exchanges/{v}/amq.direct",
			"bindings", "bindings/{v}", "consumers/{v}", "vhosts/{v}", "vhosts/{v}/connections", "vhosts/{v}/channels",
			"nodes?columns=running", "parameters", "health/checks/alarms", "aliveness-test/{v}", "connections/username/{v}-not",
		} {
			both.agree(tag + ": GET " + path)
		}
		both.agree(tag+": PUT queues/{v}/c {}", tag+": DELETE connections/username/{v}-not")
	}
}

// work leaves a connection that has moved each counter.
func (s *site) work() {
	uri, err := amqp.ParseURI(s.amqp)
	must(s.t, err)
	uri.Vhost = s.names["{v}"]
	conn, err := amqp.DialConfig(uri.String(), amqp.Config{Heartbeat: time.Minute, Properties: amqp.Table{"connection_name": "worker"}})
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	s.names["{c}"] = conn.LocalAddr().String() + " -> " + conn.RemoteAddr().String()
	ch, err := conn.Channel()
	must(s.t, err)
	must(s.t, cmp.Or(ch.Confirm(false), ch.Qos(3, 0, false), ch.ExchangeDeclare("x", "direct", false, false, false, false, nil)))
	for _, name := range []string{"q", "own"} {
		_, err := ch.QueueDeclare(name, false, false, name == "own", false, nil)
		must(s.t, cmp.Or(err, ch.QueueBind(name, "k", "x", false, nil)))
	}
	_, _, err = ch.Get("q", true)
	must(s.t, err)
	for i, key := range strings.Fields("k k k k k k k k lost lost lost") {
		confirm, err := ch.PublishWithDeferredConfirm("x", key, i%2 == 0, false, amqp.Publishing{Body: []byte("abc")})
		must(s.t, err)
		confirm.Wait()
	}
	for _, settle := range []func(amqp.Delivery) error{nil, func(d amqp.Delivery) error { return d.Ack(false) }, func(d amqp.Delivery) error { return d.Reject(true) }} {
		d, _, err := ch.Get("q", settle == nil)
		if must(s.t, err); settle != nil {
			must(s.t, settle(d))
		}
	}
	_, err = ch.Consume("q", "slow", false, false, false, false, amqp.Table{"x-priority": 1})
	must(s.t, err)
	ch, err = conn.Channel() // RabbitMQ lists one channel's consumers in any order
	must(s.t, err)
	_, err = ch.Consume("own", "quick", true, true, false, false, nil)
	must(s.t, err)
}

func TestObjectsAndFiguresAreShownAsByRabbitMQ(t *testing.T) {
	both := newSites(t)
	both.agree(`PUT policies/{v}/p {"pattern":"^(q|x)$","definition":{"max-length":99},"apply-to":"queues"}`,
		`PUT policies/{v}/px {"pattern":"^x$","definition":{"alternate-exchange":"amq.fanout"},"apply-to":"exchanges"}`)
	for _, s := range both {
		s.work()
	}
	const client = " ~ name connection_name port peer_port connected_at recv_oct send_oct consumer_timeout"
	both.settle(
		"GET queues/{v}/q"+client, "GET queues/{v}/own"+client, "GET queues/{v}?page=1&name=q",
		"GET queues/{v}?disable_stats=true&enable_queue_totals=true&sort=messages&columns=name,messages,messages_ready,consumers",
		"GET exchanges/{v}/x", "GET vhosts/{v} ~ recv_oct send_oct", "GET vhosts/{v}/connections"+client, "GET connections/{c}"+client,
		"GET vhosts/{v}/channels?sort=number"+client, "GET connections/{c}/channels?sort=number"+client, "GET channels/{c}%20(1)"+client,
		"GET consumers/{v}?sort=consumer_tag"+client, "GET overview ~ *", "GET nodes ~ *",
		"GET queues/{v}/q?lengths_age=60&lengths_incr=5&msg_rates_age=60&msg_rates_incr=5&columns=messages_details,message_stats.ack_details ~ *",
		"management: GET connections", "management: GET connections/{c}", "monitoring: GET connections/{c} ~ *",
	)
	both.agree("DELETE queues/{v}/q?if-unused=true", "PUT queues/{v}/own {}", "DELETE queues/{v}/own/contents", "DELETE queues/{v}/own",
		"monitoring: DELETE connections/{c}", "DELETE connections/{c}")
}
