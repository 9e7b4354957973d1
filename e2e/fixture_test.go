package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Each archive in testdata/formats is a data directory that a broker left when it
// was killed, with every kind of file and row of its format. None is ever changed
// or removed: a new format adds one, with E2E_WRITE_FIXTURE=its-path.
const (
	fixtures      = "testdata/formats/*.tar.gz"
	latestFixture = "testdata/formats/1.tar.gz"

	fixtureCount = 1300
	fixtureBytes = 32 * kib
	fixtureBlob  = 700 // the id of the one message that is larger
)

// fixtureBody compresses well, which keeps the archive small.
func fixtureBody(id int) []byte {
	size := fixtureBytes
	if id == fixtureBlob {
		size = mib + 1
	}
	return append(payload(uint64(id), payloadIDSize), bytes.Repeat(fmt.Appendf(nil, "%7d,", id), size/8+1)...)[:size]
}

// fixtureBacklog is the ids in the queue of that name: the first, which was held, and
// all from 10 on.
func fixtureBacklog() []int {
	ids := []int{0}
	for id := 10; id < fixtureCount; id++ {
		ids = append(ids, id)
	}
	return ids
}

const fixtureDefinitions = `{
"vhosts": [{"name": "shop", "description": "d", "tags": ["t"], "default_queue_type": "quorum"}],
"users": [{"name": "ada", "password": "secret", "tags": ["monitoring"]}],
"permissions": [{"user": "ada", "vhost": "shop", "configure": "^a", "write": ".*", "read": ".*"}],
"topic_permissions": [{"user": "ada", "vhost": "shop", "exchange": "amq.topic", "write": "^w", "read": "^r"}],
"parameters": [{"vhost": "shop", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 7}}],
"policies": [{"vhost": "/", "name": "short", "pattern": "^ranked$", "apply-to": "queues", "priority": 1, "definition": {"max-length": 3}}],
"exchanges": [
 {"vhost": "/", "name": "events", "type": "topic", "durable": true, "arguments": {}},
 {"vhost": "/", "name": "later", "type": "x-delayed-message", "durable": true, "arguments": {"x-delayed-type": "fanout"}}],
"queues": [
 {"vhost": "/", "name": "backlog", "durable": true, "arguments": {}},
 {"vhost": "/", "name": "due", "durable": true, "arguments": {}},
 {"vhost": "/", "name": "ranked", "durable": true, "arguments": {"x-max-priority": 5}},
 {"vhost": "/", "name": "counted", "durable": true, "arguments": {"x-queue-type": "quorum"}}],
"bindings": [
 {"vhost": "/", "source": "later", "destination": "due", "destination_type": "queue", "routing_key": "", "arguments": {}},
 {"vhost": "/", "source": "events", "destination": "amq.match", "destination_type": "exchange", "routing_key": "a.#", "arguments": {}},
 {"vhost": "/", "source": "amq.match", "destination": "ranked", "destination_type": "queue", "routing_key": "", "arguments": {"k": "v"}}]
}`

var fixtureProperties = amqp.Publishing{
	Headers: amqp.Table{"n": int32(1)}, ContentType: "text/plain", DeliveryMode: amqp.Persistent, MessageId: "m", Body: []byte("c"),
}

func writeFixture(t *testing.T, path string) {
	b := startBroker(t, "--journal-limit", "16MiB")
	m, c := b.management(), b.connect()
	m.answers("POST", "definitions", fixtureDefinitions, 204, "")
	m.put("user-limits/ada/max-channels", `{"value": 9}`)
	c.persist("", c.declareAs("deleted"), "gone")
	for id := range fixtureCount - 1 {
		c.send("", "backlog", amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fixtureBody(id)})
	}
	for id := range 10 {
		if d := c.get("backlog"); id > 0 {
			must(t, d.Ack(false))
		}
	}
	eventually(t, func() error {
		if packed, _ := filepath.Glob(b.dir + "/queues/*/*.segz"); len(packed) < 2 {
			return errors.New("no segments are packed")
		}
		return nil
	})
	b.stop()
	b.start()
	c = b.connect()
	c.deleteQueue("deleted")
	c.send("", "backlog", amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fixtureBody(fixtureCount - 1)})
	c.send("", "ranked", ranked("a1", "b5", "c0")...)
	c.send("", "counted", fixtureProperties)
	must(t, c.get("counted").Reject(true))
	c.send("later", "", withDelay("delayed", 5000))
	c.persist("", "due", "plain")
	must(t, connectNative(t, b.uri).publish("", "counted", "with an id of the broker's"))
	b.crash()

	var archive bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestCompression)
	files := tar.NewWriter(zipped)
	must(t, errors.Join(files.AddFS(os.DirFS(b.dir)), files.Close(), zipped.Close(), os.WriteFile(path, archive.Bytes(), 0o644)))
}

func unpackFixture(t *testing.T, path string) (dir string) {
	t.Helper()
	leveretOnly(t)
	archive, err := os.Open(path)
	must(t, err)
	defer archive.Close()
	unzipped, err := gzip.NewReader(archive)
	must(t, err)
	dir = t.TempDir()
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must(t, err)
		if path := filepath.Join(dir, header.Name); header.Typeflag == tar.TypeDir {
			must(t, os.Mkdir(path, 0o750))
		} else {
			content := make([]byte, header.Size)
			_, err := io.ReadFull(files, content)
			must(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
		}
	}
}

// drainBacklog empties a queue of the fixture's backlog, and returns the ids in it.
func (c *client) drainBacklog(queue string) (ids []int) {
	c.t.Helper()
	c.persist("", queue, "end")
	for sub := c.consumeAutoAck(queue); ; {
		body := sub.next().Body
		if string(body) == "end" {
			return ids
		}
		id := int(payloadID(body))
		if ids = append(ids, id); !bytes.Equal(body, fixtureBody(id)) || !slices.IsSorted(ids[max(len(ids)-2, 0):]) {
			c.t.Fatalf("message %d has a wrong body, or is out of order", id)
		}
	}
}

func TestDataOfEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if path := os.Getenv("E2E_WRITE_FIXTURE"); path != "" {
		writeFixture(t, path)
	}
	paths, _ := filepath.Glob(fixtures)
	equal(t, "the last fixture", paths[len(paths)-1], latestFixture)
	for _, path := range paths {
		b := brokerOn(t, unpackFixture(t, path))
		contains(t, "its check", exits(t, 0, "check", "--data-dir", b.dir), fmt.Sprint("readable messages in them: ", len(fixtureBacklog())+7))
		b.start()
		m, c := b.management(), b.connect()
		equal(t, "ready", c.inspect("backlog").Messages, len(fixtureBacklog()))
		equal(t, "the backlog", c.drainBacklog("backlog"), fixtureBacklog())
		c.consumeAutoAck("due").gets("plain*", "delayed")
		d := c.get("counted")
		equal(t, "properties", []any{d.Headers, d.ContentType, d.MessageId}, []any{amqp.Table{"n": int32(1), "x-delivery-count": int64(1)}, "text/plain", "m"})
		d = c.get("counted")
		equal(t, "a native message, and its id's length", []any{string(d.Body), len(d.MessageId)}, []any{"with an id of the broker's", 36})
		// It passes two bindings, and the policy's limit then drops the front message.
		c.send("events", "a.b", withHeaders("d", amqp.Table{"k": "v"}))
		c.holds("ranked", "a1*", "c0*", "d")

		m.answers("GET", "permissions/shop/ada", "", 200, `{"user":"ada","vhost":"shop","configure":"^a","write":".*","read":".*"}`)
		m.answers("GET", "topic-permissions/shop/ada", "", 200, `[{"user":"ada","vhost":"shop","exchange":"amq.topic","write":"^w","read":"^r"}]`)
		m.answers("GET", "vhost-limits/shop", "", 200, `[{"vhost":"shop","value":{"max-queues":7}}]`)
		m.answers("GET", "user-limits/ada", "", 200, `[{"user":"ada","value":{"max-channels":9}}]`)
		_, answer := m.as("ada", "secret").call("GET", "vhosts?columns=name,description,tags,default_queue_type", "")
		for _, part := range []string{`"description":"d"`, `"tags":["t"]`, `"default_queue_type":"quorum"`} {
			contains(t, "the virtual hosts", answer, part)
		}
		equal(t, "damage", len(b.logged(damageMessage)), 0)
	}
}
