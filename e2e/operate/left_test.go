package operate

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

func TestWhatStaysAtTheSourceIsNamed(t *testing.T) {
	t.Parallel()
	from := newEither(t)
	source := from.connect()
	source.fill("held", nil, 3)
	must(t, source.Qos(1, 0, false))
	held, err := source.Consume("held", "", false, true, false, false, nil)
	must(t, err)
	<-held
	_, err = source.QueueDeclare("private", false, false, true, false, nil)
	must(t, err)
	source.send("", "private", numbered(0, 2)...)
	from.in("policies", "set", "fragile", "fragile", "delivery-limit=1").exits(0)
	source.fill("fragile", quorum, 1)
	want := []string{`"held"`, "1 unacked message", `"private"`, "2 messages, since it is exclusive", `"fragile"`, "delivery limit of 1"}
	if from.rabbitMQ {
		source.fill("log", amqp.Table{"x-queue-type": "stream"}, 1)
		want = append(want, `"log"`, "type stream")
	} else {
		must(t, source.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"}))
		source.send("later", "k", amqp.Publishing{Headers: amqp.Table{"x-delay": 3_600_000}})
		want = append(want, `"later"`, "1 delayed message")
	}
	// RabbitMQ's statistics can be later than a migration waits for.
	eventually(t, "the statistics are in", func() bool {
		counts := from.in("list", "queues", "--match", "fragile|held|private", "-c", "messages_ready,messages_unacknowledged", "--sort", "name").exits(0)
		return strings.HasSuffix(strings.Join(strings.Fields(counts), " "), "1 0 2 1 2 0")
	})

	to := startLeveret(t, from.uri.Vhost)
	from.migrateTo(to).says(6, want...)
	to.connect().holds("held", "1", "2")
	equal(t, "left in the fragile queue", source.ready("fragile"), 1)
}

func TestMessageAtItsDeliveryLimitIsNotPutAtRisk(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	source := from.connect()
	source.fill("q", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2}, 2)
	fail := func() {
		var d amqp.Delivery
		eventually(t, "a message is ready", func() (ok bool) {
			var err error
			d, ok, err = source.Get("q", false)
			must(t, err)
			return ok
		})
		must(t, d.Reject(true))
		eventually(t, "it is back", func() bool { return source.ready("q") == 2 })
	}
	to := startLeveret(t, from.uri.Vhost)
	fail()
	from.migrateTo(to, "--dry-run").says(0, "Would move 2 messages")
	fail()
	from.migrateTo(to, "--dry-run").says(6, "has reached its delivery limit of 2")
	from.migrateTo(to).says(6, "Moved 0 messages", "has reached its delivery limit of 2")
	from.migrateTo(to, "--ignore-limits").exits(0)
	to.connect().holdsInOrder("q", 2, 0)
}

func TestExportThatFailsOnceIsTriedAgain(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	from.connect().declare("q", nil)
	api, err := url.Parse(from.bareURL())
	must(t, err)
	var failed atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/definitions" && !failed.Swap(true) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		httputil.NewSingleHostReverseProxy(api).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	admin := from.addUser("secret", "--tags", "administrator") // guest may not come through a proxy
	from.url = "http://" + admin + ":secret@" + proxy.Listener.Addr().String()
	to := startLeveret(t, from.uri.Vhost)
	from.migrateTo(to, "--only", "definitions").exits(0)
	equal(t, "failed", failed.Load(), true)
	to.connect().holds("q")
}

func TestFullQueueAtTheTargetLosesNothing(t *testing.T) {
	t.Parallel()
	from := newLeveret(t)
	source := from.connect()
	source.fill("length", nil, 5)
	source.fill("bytes", nil, 5)
	source.fill("refusing", nil, 5)
	to := either(t, from.uri.Vhost).withVHost()
	to.in("policies", "set", "length", "length", "max-length=3").exits(0)
	to.in("policies", "set", "bytes", "bytes", "max-length-bytes=4").exits(0)
	to.in("policies", "set", "refusing", "refusing", "max-length=2", "overflow=reject-publish").exits(0)

	from.migrateTo(to, "--queues", "refusing", "--ignore-limits").says(6, "3 messages: the target refused")
	from.migrateTo(to).says(6, `"length"`, `"bytes"`, "length limit")
	target := to.connect()
	target.holds("length", "0", "1", "2")
	target.holds("bytes", "0", "1", "2", "3")
	target.holds("refusing", "0", "1")
	from.migrateTo(to, "--queues", "length|bytes").exits(0)
	target.holds("length", "3", "4")
	target.holds("bytes", "4")
	source.holds("refusing", "2", "3", "4")
}

func TestQueueMissingAtTheTargetLosesNothing(t *testing.T) {
	t.Parallel()
	const n = 3_000
	from := newLeveret(t)
	source := from.connect()
	source.fill("q", nil, n)
	to := startLeveret(t, from.uri.Vhost).withVHost()
	from.migrateTo(to, "--only", "messages").says(6, "3,000 messages: the target has no such queue")

	g := newGate(to, n/4*publishBytes)
	running := from.migrateTo(to, "--to-amqp", g.url).start()
	g.await()
	deleted, err := to.connect().QueueDelete("q", false, false, false)
	must(t, err)
	g.open()
	running.says(6, `queue "q"`)
	// What had reached the queue went with it.
	if left := source.ready("q"); left+deleted < n {
		t.Fatalf("%d messages were deleted and %d are left, of %d", deleted, left, n)
	}
}

func TestAnotherUsersMessagesWaitForAnImpersonator(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	user := from.addUser("secret")
	from.in("permissions", "set", user, "--all").exits(0)
	source := from.connectAs(user, "secret")
	source.declare("q", nil)
	messages := numbered(0, 5)
	messages[3].UserId = user
	source.send("", "q", messages...)

	to := startLeveret(t, from.uri.Vhost)
	from.migrateTo(to).says(6, "Moved 3 messages", "2 messages", "impersonator")
	to.run("users", "tags", "guest", "administrator", "impersonator").exits(0)
	from.migrateTo(to).exits(0)
	got := to.connect().drain("q")
	equal(t, "messages", len(got), 5)
	equal(t, "user-id", got[3].UserId, user)
}

func TestMigratingUserKeepsItsPasswordAndGetsIn(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	from.connect().fill("q", nil, 1)
	admin := from.addUser("old", "--tags", "administrator")
	to := startLeveret(t, from.uri.Vhost, func(cfg *leveret.Config) { cfg.FirstUser, cfg.FirstPassword = admin, "new" })
	as := func(b *broker, user string) string { return strings.Replace(b.bareURL(), "//", "//"+user+"@", 1) }
	passwords := []string{"LEVERET_FROM_PASSWORD=old", "LEVERET_TO_PASSWORD=new"}

	leveretCommand(t, passwords, "migrate", "--from", as(from, admin), "--to", as(to, admin)).says(6, "the source does not let", "keeps the password")
	leveretCommand(t, passwords, "migrate", "--from", from.url, "--to", as(to, admin)).exits(0)
	to.connectAs(admin, "new").holds("q", "0")
	leveretCommand(t, passwords, "migrate", "--from", as(from, from.addUser("old", "--tags", "monitoring")), "--to", as(to, admin)).says(4, "not an administrator")
}

func TestWrongAddressesAreRefused(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	source := from.connect()
	source.fill("q", nil, 1)
	alias := *from
	alias.url = strings.Replace(from.url, "127.0.0.1", "localhost", 1)
	from.migrateTo(&alias).says(1, "same broker")
	to := startLeveret(t, from.uri.Vhost)
	from.migrateTo(to, "--to-amqp", "amqp://"+from.address()).says(1, "is not the broker of", "--to-amqp")
	from.migrateTo(to, "--vhost", "missing").exits(5)
	equal(t, "redelivered", source.drain("q")[0].Redelivered, false)
}

func TestDryRunAndFiltersTouchNothingElse(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	source := from.connect()
	source.fill("orders", nil, 3)
	source.fill("logs", nil, 2)
	from.run("declare", "queue", "elsewhere").exits(0)
	outsider := from.addUser("secret")
	to := startLeveret(t, from.uri.Vhost)

	from.migrateTo(to, "--dry-run").says(0, "would be imported", "orders  3", "Would move 5 messages from 2 queues")
	to.in("list", "queues").exits(5)

	run := from.migrateTo(to, "--queues", "^orders$", "--json")
	run.exits(0)
	var report struct{ Queues []map[string]any }
	must(t, json.Unmarshal(run.stdout.Bytes(), &report))
	equal(t, "report", report.Queues, []map[string]any{{"vhost": from.uri.Vhost, "name": "orders", "messages": 3.0}})
	to.connect().holds("logs")
	equal(t, "redelivered", source.drain("logs")[0].Redelivered, false)
	lacks(t, to.run("export").exits(0), "elsewhere", outsider)
}

func TestWhatRabbitMQCannotTakeBackIsNamed(t *testing.T) {
	t.Parallel()
	to := either(t, unique())
	if !to.rabbitMQ {
		t.Skip("needs a RabbitMQ at E2E_HTTP_URL")
	}
	from := startLeveret(t, to.uri.Vhost).withVHost()
	user := from.addUser("secret")
	from.in("permissions", "set", user, "--all").exits(0)
	source := from.connect()
	source.fill("q", quorum, 3_000)
	must(t, source.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"}))
	must(t, source.QueueBind("q", "k", "later", false, nil))
	from.in("policies", "set", "mirror", "^a", "ha-mode=all").exits(0)
	from.in("policies", "set", "mixed", "^b", "ha-mode=all", "message-ttl=5").exits(0)

	from.migrateTo(to).says(6, user, "cannot read its hash", `"later"`, "no type", "only ha-* keys")
	to.in("policies").says(0, `{"message-ttl":5}`)
	to.connect().holdsInOrder("q", 3_000, 0)
	lacks(t, to.run("users").exits(0), user)
}
