package operate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

func TestTopologyIsDeclaredListedAndDeleted(t *testing.T) {
	parallelWithoutRace(t)
	b := newEither(t)
	b.in("declare", "exchange", "events", "--type", "headers").exits(0)
	b.in("declare", "exchange", "audit", "--type", "fanout", "--internal").exits(0)
	b.in("declare", "queue", "a/b ?#%", "--type", "quorum", "--arg", "x-max-length=9007199254740993").exits(0)
	b.in("declare", "queue", "a/b ?#%").says(1, "inequivalent")
	b.in("declare", "binding", "events", "a/b ?#%", "-k", "k/1", "-a", "n=1").exits(0)
	b.in("declare", "binding", "events", "a/b ?#%", "-k", "k/1", "-a", "n=two").exits(0)
	b.in("declare", "binding", "events", "audit", "--to-exchange").exits(0)

	b.in("list", "queues").says(0, "MESSAGES_READY", "a/b ?#%  quorum")
	b.in("list", "queues", "--json").says(0, `"x-max-length": 9007199254740993`)
	equal(t, "exchanges", b.in("list", "exchanges", "--match", "^[ea][vu]", "--sort", "type", "-c", "name,type").exits(0),
		"NAME    TYPE\naudit   fanout\nevents  headers\n")

	b.in("delete", "binding", "events", "a/b ?#%", "-k", "k/1").says(5, "none with that key")
	b.in("delete", "binding", "events", "a/b ?#%", "-k", "k/1", "-a", "n=1").exits(0)
	b.in("delete", "exchange", "events", "--if-unused").says(1, "in use")
	b.in("delete", "binding", "events", "audit", "--to-exchange").exits(0)
	bindings := b.in("list", "bindings", "--match", "events", "--json").objects()
	equal(t, "bindings", len(bindings), 1)
	equal(t, "arguments", fmt.Sprint(bindings[0]["arguments"]), "map[n:two]")

	b.in("delete", "exchange", "events").exits(0)
	b.in("delete", "queue", "a/b ?#%").exits(0)
	b.in("delete", "queue", "a/b ?#%").says(5, `delete queue "a/b ?#%"`)
	b.in("delete", "queue", "").says(1, "empty")
	equal(t, "queues", b.in("list", "queues", "--json").exits(0), "[]\n")
}

func TestMessagesArePublishedAndPurged(t *testing.T) {
	parallelWithoutRace(t)
	b := newEither(t)
	c := b.connect()
	c.declare("q", nil)
	b.in("publish", "q", "one", "-H", "n=1", "-H", "s=a,b", "-p", "content-type=text/plain", "-p", "expiration=600000", "-p", "priority=3").exits(0)
	b.in("publish", "q", "--transient", "--file", file(t, "\xff\x00")).exits(0)
	piped := b.in("publish", "q")
	piped.Stdin = strings.NewReader("three")
	piped.exits(0)
	b.in("publish", "q", "").exits(0)
	b.in("publish", "nowhere", "x").says(6, "no queue")
	b.in("publish", "q", "x", "-p", "colour=red").says(2, "colour", "content_type")

	got := c.drain("q")
	equal(t, "messages", len(got), 4)
	equal(t, "properties", fmt.Sprint(got[0].Headers, got[0].ContentType, " ", got[0].Expiration, " ", got[0].Priority, got[0].DeliveryMode, got[1].DeliveryMode),
		"map[n:1 s:a,b]text/plain 600000 3 2 1")
	equal(t, "bodies", fmt.Sprintf("%q %q %q %q", got[0].Body, got[1].Body, got[2].Body, got[3].Body), `"one" "\xff\x00" "three" ""`)

	c.send("", "q", numbered(0, 3)...)
	b.in("delete", "queue", "q", "--if-empty").says(1, "not empty")
	b.in("purge", "q").exits(0)
	equal(t, "ready", c.ready("q"), 0)
}

func TestStatusFailsDuringAnAlarm(t *testing.T) {
	parallelWithoutRace(t)
	b := startLeveret(t, "/", func(cfg *leveret.Config) { cfg.DiskFloor = 1 << 60 })
	eventually(t, "the alarm is on", func() bool { return b.run("status").Run() != nil })
	b.run("status").says(6, "Queues", "an alarm is on: disk")
	b.run("status", "--json").says(6, `"disk_free_alarm": true`)
}

func TestPeekLeavesMessagesAsTheyAre(t *testing.T) {
	parallelWithoutRace(t)
	b := newEither(t)
	c := b.connect()
	c.fill("q", nil, 3)
	if b.rabbitMQ {
		b.in("peek", "q").says(1, "only Leveret")
		b.run("backup", t.TempDir()).says(1, "only Leveret")
	} else {
		messages := b.in("peek", "q", "-n", "2", "--json").objects()
		equal(t, "messages", len(messages), 2)
		equal(t, "second body", messages[1]["payload"], "1")
		b.in("peek", "q").says(0, "payload        2")
		b.in("peek", "missing").exits(5)
	}
	equal(t, "redelivered", c.drain("q")[0].Redelivered, false)
}

func TestNamesAndBodiesCannotControlTheTerminal(t *testing.T) {
	parallelWithoutRace(t)
	b := newLeveret(t)
	const text = "é\x1b[2J\u009b\u202e\t\x7f"
	c := b.connect()
	c.declare(text, nil)
	c.send("", text, amqp.Publishing{Body: []byte(text), Headers: amqp.Table{text: text}})
	for _, run := range []*command{b.in("list", "queues"), b.in("list", "queues", "--json"), b.in("peek", text), b.run("export")} {
		output := run.exits(0)
		contains(t, output, "é")
		lacks(t, output, "\x1b", "\u009b", "\u202e", "\t", "\x7f")
	}
	lacks(t, b.in("declare", "queue", text, "--transient").exits(1), "\x1b", "\u009b")
	equal(t, "name in JSON", b.in("list", "queues", "--json").objects()[0]["name"], text)
}

func TestConnectionsAreListedAndClosed(t *testing.T) {
	parallelWithoutRace(t)
	b := newEither(t)
	c := b.connect()
	c.declare("q", nil)
	_, err := c.Consume("q", "the-tag", true, false, false, false, nil)
	must(t, err)
	for _, kind := range []string{"connections", "channels", "consumers"} {
		eventually(t, kind+" are listed", func() bool { return len(b.in("list", kind, "--json").objects()) == 1 })
		b.in("list", kind).says(0, b.uri.Vhost)
		eventually(t, "all "+kind+" are listed", func() bool { return strings.Contains(b.run("list", kind).exits(0), b.uri.Vhost) })
	}
	b.in("list", "consumers").says(0, "the-tag")
	b.run("delete", "connection", b.in("list", "connections", "--json").objects()[0]["name"].(string)).exits(0)
	eventually(t, "the connection is closed", c.conn.IsClosed)
}

func TestStatusCountsWhatTheBrokerHolds(t *testing.T) {
	parallelWithoutRace(t)
	b := newLeveret(t)
	b.connect().fill("q", nil, 1200)
	eventually(t, "the messages are counted", func() bool { return strings.Contains(b.run("status").exits(0), "1,200 ready") })
	b.run("status").says(0, "Leveret", "Queues       1", "of disk free")
	b.run("status", "--json").says(0, `"product_name": "Leveret"`, `"disk_free_alarm": false`)
	user := b.addUser("secret", "--tags", "management")
	lacks(t, b.run("status", "-u", user, "--password-file", file(t, "secret")).exits(0), "Node")
}

func TestUsersAndPermissionsAreManaged(t *testing.T) {
	parallelWithoutRace(t)
	b := newEither(t)
	user := b.addUser("first\r\n")
	b.run("users", "add", user).says(1, "exists")
	b.run("users", "password", user).says(2, "--new-password-file", "LEVERET_NEW_PASSWORD")
	b.in("permissions", "set", user).says(2, "--all")
	b.in("permissions", "set", user, "--configure", "^mine$").exits(0)
	b.run("users", "tags", user, "management", "impersonator").exits(0)
	c := b.connectAs(user, "first")
	c.declare("mine", nil)
	if _, err := c.QueueDeclare("other", true, false, false, false, nil); err == nil {
		t.Fatal("the permission's pattern was not applied")
	}

	change := b.run("users", "password", user)
	change.Env = append(change.Env, "LEVERET_NEW_PASSWORD=second")
	change.exits(0)
	b.connectAs(user, "second")
	b.run("users", "--match", user).says(0, "management,impersonator")
	lacks(t, b.run("users", "list", "--json").exits(0), `"password_hash"`)

	b.in("permissions").says(0, "^mine$")
	b.in("permissions", "set", user, "--exchange", "amq.topic", "--write", "^eu").exits(0)
	b.in("permissions", "list", "--topic").says(0, "amq.topic", "^eu")
	b.in("permissions", "delete", user, "--exchange", "amq.topic").exits(0)
	lacks(t, b.in("permissions", "--topic").exits(0), user)
	b.in("permissions", "delete", user).exits(0)
	lacks(t, b.in("permissions").exits(0), user)
	b.run("users", "delete", user).exits(0)
	b.run("users", "delete", user).exits(5)
}

func TestVHostsAndPoliciesAreManaged(t *testing.T) {
	parallelWithoutRace(t)
	b := either(t, unique())
	b.run("vhosts", "add", b.uri.Vhost, "--description", "for tests", "--default-queue-type", "quorum").exits(0)
	b.run("vhosts", "--match", b.uri.Vhost).says(0, "quorum", "for tests")
	b.in("policies", "set", "cap", "^q", "max-length=5", "overflow=reject-publish", "--apply-to", "queues", "--priority", "2").exits(0)
	b.in("policies", "set", "ceiling", ".*", "message-ttl=1000", "--operator").exits(0)
	b.in("policies", "set", "bad", ".*", "max-size=5").says(1, "max-size")
	b.in("policies").says(0, `queues    2         {"max-length":5,"overflow":"reject-publish"}`)
	b.in("policies", "list", "--operator").says(0, "ceiling")
	b.in("policies", "delete", "ceiling").exits(5)
	b.in("policies", "delete", "ceiling", "--operator").exits(0)
	b.in("policies", "delete", "cap", "--json").says(0, `"done"`)
	equal(t, "policies", b.in("policies", "--json").exits(0), "[]\n")
	b.run("vhosts", "delete", b.uri.Vhost).exits(0)
	b.in("list", "queues").exits(5)
}

func TestExportIsPrivateAndImports(t *testing.T) {
	parallelWithoutRace(t)
	from := newLeveret(t)
	user := from.addUser("secret")
	from.in("permissions", "set", user, "--all").exits(0)
	from.connect().declare("q", amqp.Table{"x-max-length": 7})
	path := filepath.Join(t.TempDir(), "definitions.json")
	must(t, os.WriteFile(path, []byte("older, and readable by all"), 0o644))
	from.run("export", path).exits(0)
	info, err := os.Stat(path)
	must(t, err)
	equal(t, "mode", info.Mode(), 0o600)

	to := startLeveret(t, from.uri.Vhost)
	to.run("import", path, "--dry-run").says(0, "would be imported", "queues 1")
	to.in("list", "queues").exits(5)
	to.run("import", path).says(0, "Definitions imported", "queues 1")
	to.connectAs(user, "secret").declare("q", amqp.Table{"x-max-length": 7})
	to.run("import", path).says(0, "New: nothing")
}

func TestImportNamesWhatItCannotTake(t *testing.T) {
	parallelWithoutRace(t)
	b := newEither(t)
	path := file(t, fmt.Sprintf(`{"queues": [
		{"vhost": %[1]q, "name": "plain", "durable": true},
		{"vhost": %[1]q, "name": "log", "durable": true, "arguments": {"x-queue-type": "stream"}}]}`, b.uri.Vhost))
	if b.rabbitMQ {
		b.run("import", path, "--dry-run").says(2, "need Leveret")
	} else {
		b.run("import", path).says(1, "log", "--skip-unsupported")
		b.run("import", file(t, "{\n\n  oops")).says(1, "line 3")
	}
	equal(t, "queues", len(b.in("list", "queues", "--json").objects()), 0)
	if !b.rabbitMQ {
		b.run("import", path, "--skip-unsupported").says(0, "Skipped:", "log")
		equal(t, "queues", len(b.in("list", "queues", "--json").objects()), 1)
	}
}

func TestListsGoThroughEveryPage(t *testing.T) {
	parallelWithoutRace(t)
	b := newLeveret(t)
	queues := make([]map[string]any, 1201)
	for i := range queues {
		queues[i] = map[string]any{"vhost": b.uri.Vhost, "name": fmt.Sprintf("q%04d", i), "durable": true}
	}
	definitions, err := json.Marshal(map[string]any{"queues": queues})
	must(t, err)
	b.run("import", file(t, string(definitions))).exits(0)
	listed := b.run("list", "queues", "--json", "--columns", "name", "--sort", "name").objects()
	equal(t, "queues", len(listed), len(queues))
	for i, q := range listed {
		equal(t, "queue", q, map[string]any{"name": queues[i]["name"]})
	}
}
