package e2e

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

// The files in testdata/definitions were exported by those releases of RabbitMQ, by
// the API or by rabbitmqctl. Each user's password is its name and "-secret".
const exports = "testdata/definitions"

func readExport(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(exports, name))
	must(t, err)
	return string(text)
}

type importAnswer struct {
	Created, Updated              map[string]int
	Ignored, Skipped, Unsupported []string
}

func (m management) importing(path, file string, status int) (answer importAnswer) {
	m.t.Helper()
	got, text := m.call("POST", "definitions"+path, file)
	equal(m.t, text, got, status)
	must(m.t, json.Unmarshal([]byte(text), &answer))
	return answer
}

func (m management) export(path string) string {
	m.t.Helper()
	status, text := m.call("GET", "definitions"+path, "")
	equal(m.t, text, status, 200)
	return text
}

// checkShop checks that what the exports define works.
func checkShop(m management) {
	m.t.Helper()
	var c *client
	for _, user := range []string{"alice", "bob", "carol"} { // SHA-256, SHA-512 and MD5
		c = connectTo(m.t, tenant{m, user, "shop"}.login(user+"-secret"), amqp.Config{})
	}
	loginFails(m.t, tenant{m, "certified", "shop"}.login("certified-secret"))
	c.persist("events", "order.new", "a", "b", "c")
	c.holds("orders", "b", "c")
	c.send("amq.match", "", withHeaders("matched", amqp.Table{"size": 7}))
	c.holds("untyped", "matched")
	c.inspect("größe")
	refused(m.t, c.publishOutcome("events", "other", amqp.Publishing{}), amqp.AccessRefused)
	m.answers("GET", "user-limits/bob", "", 200, `[{"user":"bob","value":{"max-channels":50}}]`)
	m.answers("GET", "vhost-limits/shop", "", 200, `[{"vhost":"shop","value":{"max-connections":-1,"max-queues":100}}]`)
	m.answers("GET", "operator-policies/plain", "", 200,
		`[{"vhost":"plain","name":"cap","pattern":".*","apply-to":"queues","priority":1,"definition":{"max-length":3}}]`)
}

func TestExportsOfEachReleaseImportWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"api-3.8.19", "ctl-3.8.19", "api-3.10.8", "api-3.13.7", "api-4.2.5", "ctl-4.2.5"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, file := startBroker(t).management(), readExport(t, name+".json")
			before := m.export("")
			unsupported := m.importing("", file, 400).Unsupported
			for _, part := range []string{"shovel 'drain'", "federation-upstream 'north'", "policy 'federated'", "'x-random'", "binding from exchange 'lottery'"} {
				contains(t, "refusal", strings.Join(unsupported, "\n"), part)
			}
			planned := m.importing("?dry_run=true&skip_unsupported=true", file, 200)
			equal(t, "definitions", m.export(""), before)

			const forReal = "?report=true&skip_unsupported=true"
			equal(t, "report", m.importing(forReal, file, 200), planned)
			equal(t, "skipped", planned.Skipped, unsupported)
			equal(t, "queues", planned.Created["queues"], 5)
			contains(t, "ignored", strings.Join(planned.Ignored, "\n"), "'x-queue-mode' means nothing on one node")
			checkShop(m)
			again := m.importing(forReal, file, 200)
			equal(t, "changes of a second import", len(again.Created)+len(again.Updated), 0)
		})
	}
}

func TestExportOfAVirtualHostImportsIntoAnother(t *testing.T) {
	t.Parallel()
	m := startBroker(t).management()
	for _, name := range []string{"vhost-3.10.8.json", "vhost-4.2.5.json"} {
		u := m.tenant("")
		m.answers("POST", "definitions/"+u.vhost+"?skip_unsupported=true", readExport(t, name), 204, "")
		c := u.administrator()
		c.persist("events", "order.new", "a", "b", "c")
		c.holds("orders", "b", "c")
	}
	m.answers("GET", "vhosts/shop", "", 404, "")
}

func TestOwnExportImportsAtTheStartInPlaceOfGuest(t *testing.T) {
	t.Parallel()
	source := startBroker(t).management()
	source.answers("POST", "definitions?skip_unsupported=true", readExport(t, "api-3.13.7.json"), 204, "")
	source = source.as("alice", "alice-secret")
	source.remove("users/guest")
	file := filepath.Join(t.TempDir(), "definitions.json")
	must(t, os.WriteFile(file, []byte(source.export("")), 0o600))

	b := startBroker(t, "--definitions", file)
	loginFails(t, b.uri)
	checkShop(b.management().as("alice", "alice-secret"))
	b.crash()
	b.start()
	equal(t, "definitions", b.management().as("alice", "alice-secret").export(""), source.export(""))
}

// startEmbedded runs a Leveret in this process, whichever broker the other tests use.
func startEmbedded(t *testing.T, cfg leveret.Config) (management, error) {
	cfg.Listen, cfg.HTTPListen, cfg.Logger = "127.0.0.1:0", "127.0.0.1:0", slog.New(slog.DiscardHandler)
	b, err := leveret.Start(t.Context(), cfg)
	if err != nil {
		return management{}, err
	}
	t.Cleanup(func() { must(t, b.Close()) })
	uri, err := amqp.ParseURI("amqp://" + b.Addr().String())
	return management{t: t, base: "http://guest:guest@" + b.HTTPAddr().String(), uri: uri}, err
}

func TestRefusedDefinitionsStopTheStartAndLeaveTheDirectoryNew(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	cfg := leveret.Config{DataDir: t.TempDir(), Definitions: filepath.Join(exports, "api-4.2.5.json")}
	_, err := startEmbedded(t, cfg)
	contains(t, "error", fmt.Sprint(err), "queue 'history' in vhost 'shop': x-queue-type 'stream' is not supported")
	m, err := startEmbedded(t, leveret.Config{DataDir: cfg.DataDir})
	must(t, err)
	m.answers("GET", "vhosts/shop", "", 404, "")

	cfg.DataDir, cfg.SkipUnsupported = t.TempDir(), true
	m, err = startEmbedded(t, cfg)
	must(t, err)
	checkShop(m)
}

// Under conformance, the far broker is RabbitMQ. The test is not parallel, so that no
// virtual host is being deleted while that exports.
func TestDefinitionsMoveFromTheOtherBrokerAndBack(t *testing.T) {
	far := manage(t)
	u := far.tenant("management").permitAll()
	if binaryPath == "" { // RabbitMQ makes the hash; Leveret's own is slow
		far.put("users/"+u.name, `{"password":"`+tenantPassword+`","tags":"management"}`)
	}
	u.setPolicy("p", "^moved", `"max-length":3`)
	u.govern("operator-", "o", "^moved", `"max-length":2`)
	u.put("vhost-limits/"+u.vhost+"/max-queues", `{"value":1}`)
	c := u.connect()
	x := c.durableExchange("headers")
	c.bindWith(c.declareAs("moved", quorumType), x, amqp.Table{"n": 1})
	works := func(u tenant) {
		c, match := u.connect(), amqp.Table{"n": 1}
		c.send(x, "", withHeaders("a", match), withHeaders("b", match), withHeaders("c", match), withHeaders("other", nil))
		c.holds("moved", "b", "c")
		refused(t, c.tryDeclare("second"), amqp.PreconditionFailed)
	}

	near, err := startEmbedded(t, leveret.Config{DataDir: t.TempDir()})
	must(t, err)
	// Other tests may have left anything on the far broker.
	for _, sentence := range near.importing("?report=true&skip_unsupported=true", far.export(""), 200).Skipped {
		equal(t, sentence, strings.Contains(sentence, u.vhost), false)
	}
	near = near.as(near.create("users", `{"password_hash":"`+tenantHash+`","tags":"administrator"}`), tenantPassword)
	works(tenant{near, u.name, u.vhost})

	back := far.tenant("").permitAll()
	far.answers("POST", "definitions/"+back.vhost, near.export("/"+u.vhost), 204, "")
	works(back)
}

// E2E_IMPORT_QUEUES sets the size, and -v shows the times.
func TestManyQueuesImportAndGetAPolicy(t *testing.T) {
	t.Parallel()
	count, err := strconv.Atoi(os.Getenv("E2E_IMPORT_QUEUES"))
	if err != nil {
		count = volume(2000, 200)
	}
	queues, bindings := make([]string, count), make([]string, count)
	for i := range count {
		queues[i] = fmt.Sprintf(`{"name":"q%d","vhost":"/"}`, i)
		bindings[i] = fmt.Sprintf(`{"source":"amq.topic","vhost":"/","destination":"q%d","destination_type":"queue","routing_key":"k.%[1]d"}`, i)
	}
	file := `{"queues":[` + strings.Join(queues, ",") + `],"bindings":[` + strings.Join(bindings, ",") + `]}`
	b := startBroker(t)
	timed := func(what string, work func()) {
		start := time.Now()
		work()
		t.Logf("%s of %d queues: %v", what, count, time.Since(start))
	}
	timed("import", func() {
		equal(t, "created", b.management().importing("?report=true", file, 200).Created, map[string]int{"queues": count, "bindings": count})
	})
	timed("policy", func() { tenant{b.management(), "", "%2F"}.setPolicy("p", `^q\d+$`, `"max-length":1`) })
	for range 2 {
		c := b.connect()
		c.persist("amq.topic", fmt.Sprint("k.", count-1), "a", "b")
		c.holds(fmt.Sprint("q", count-1), "b")
		b.stop()
		b.start()
	}
}
