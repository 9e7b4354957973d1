package leveret_test

import (
	"bytes"
	"flag"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/meta"
)

const sampleDefinitions = `{
"users": [{"name": "ada", "password_hash": "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR", "tags": ["administrator"]}],
"permissions": [{"user": "ada", "vhost": "/", "configure": "^(a|b)", "write": ".*", "read": ".*"}],
"policies": [{"vhost": "/", "name": "p", "pattern": "^q", "apply-to": "all", "priority": 1, "definition": {"max-length": 3}}],
"exchanges": [
 {"vhost": "/", "name": "hashed", "type": "x-consistent-hash", "durable": true, "arguments": {"hash-header": "h"}},
 {"vhost": "/", "name": "later", "type": "x-delayed-message", "durable": true, "arguments": {"x-delayed-type": "topic"}}],
"queues": [{"vhost": "/", "name": "q", "durable": true, "arguments": {"x-message-ttl": 5, "x-overflow": "reject-publish", "x-max-priority": 3}}],
"bindings": [
 {"vhost": "/", "source": "hashed", "destination": "q", "destination_type": "queue", "routing_key": "7", "arguments": {}},
 {"vhost": "/", "source": "amq.match", "destination": "later", "destination_type": "exchange", "routing_key": "", "arguments": {"x-match": "any", "k": 1}}]
}`

var flips = flag.Int("flips", 40, "bits to flip in meta.db")

// SQLite notices only some of these, so the rest reach the code that restores rows.
func TestNoFlippedBitInMetaDBCrashesTheBrokerOrDefeatsASalvage(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(cfg leveret.Config) error {
		b, err := leveret.Start(t.Context(), cfg)
		if err != nil {
			return err
		}
		return b.Close()
	}
	sound := leveret.Config{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Definitions: filepath.Join(t.TempDir(), "definitions.json")}
	check(os.WriteFile(sound.Definitions, []byte(sampleDefinitions), 0o600))
	check(run(sound))
	data, err := os.ReadFile(filepath.Join(sound.DataDir, "meta.db"))
	check(err)
	var used []int // not the schema's text, or padding
	for at := 8 << 10; at < len(data); at++ {
		if data[at] != 0 && !bytes.Contains(data[at&^4095:][:4096], []byte("CREATE TABLE")) {
			used = append(used, at)
		}
	}
	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range *flips {
		cfg := leveret.Config{DataDir: t.TempDir(), Logger: sound.Logger}
		check(os.CopyFS(cfg.DataDir, os.DirFS(sound.DataDir)))
		flipped, at := bytes.Clone(data), used[random.IntN(len(used))]
		flipped[at] ^= 1 << random.IntN(8)
		check(os.WriteFile(filepath.Join(cfg.DataDir, "meta.db"), flipped, 0o600))
		if run(cfg) == nil {
			continue
		}
		refused++
		if report, err := leveret.Salvage(cfg); err != nil || len(report.Problems) == 0 {
			t.Fatalf("after a flip in byte %d, the salvage gave %+v, %v", at, report, err)
		}
		check(run(cfg))
	}
	if refused == 0 {
		t.Error("no flip was refused")
	}
}

// A flipped bit in a tombstone must not cost another queue its files.
func TestAQueueThatHasATombstoneIsDamage(t *testing.T) {
	t.Parallel()
	cfg := leveret.Config{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	db, _, err := meta.Open(filepath.Join(cfg.DataDir, "meta.db"))
	if err != nil {
		t.Fatal(err)
	}
	stored := meta.Topology{
		VHosts: []meta.VHost{{Name: "/", DefaultQueueType: "classic"}}, Queues: []meta.Queue{{ID: 7, VHost: "/", Name: "q"}}, Tombstones: []uint64{7},
	}
	db.Submit(nil, stored.Changes()...)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	for _, wantProblems := range []bool{true, false} {
		if report, err := leveret.Salvage(cfg); err != nil || report.Queues != 1 || len(report.Problems) > 0 != wantProblems {
			t.Fatalf("the salvage gave %+v, %v", report, err)
		}
	}
}
