package server_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	client "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/server"
)

// A mined handler goes off when it reads a certain word.
type mined struct {
	server.Handler
	explode func()
}

func (m mined) Read(data []byte) (used, need int) {
	if bytes.Contains(data, []byte("detonate")) {
		m.explode()
	}
	return m.Handler.Read(data)
}

// truncatedMapping returns bytes that fault when they are read.
func truncatedMapping(t *testing.T) []byte {
	file, err := os.Create(filepath.Join(t.TempDir(), "segment"))
	must(t, err)
	defer file.Close()
	must(t, file.Truncate(4096))
	data, err := unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(data)) })
	must(t, file.Truncate(0))
	return data
}

func TestPanicClosesOnlyItsConnection(t *testing.T) {
	gone := truncatedMapping(t)
	for name, explode := range map[string]func(){
		"in the protocol":      func() { panic("boom") },
		"in parsing a message": func() { broker.OpenEnvelope(nil) },
		"on a truncated file":  func() { _, _, _ = broker.OpenEnvelope(gone) },
	} {
		t.Run(name, func(t *testing.T) {
			s := startStack(t, func(h server.Handler) server.Handler { return mined{h, explode} })
			victim, ch := s.connect(t)
			_, bystander := s.connect(t)
			closed := victim.NotifyClose(make(chan *client.Error, 1))
			publish(t, bystander, "held")
			await(t, consume(t, ch))

			publish(t, ch, "detonate")
			if err := await(t, closed); err == nil || err.Code != client.InternalError {
				t.Errorf("closed with %v", err)
			}
			if record := await(t, s.errors.records); !strings.Contains(record["stack"], "mined.Read") {
				t.Errorf("logged %v", record)
			}
			if d := await(t, consume(t, bystander)); string(d.Body) != "held" || !d.Redelivered {
				t.Errorf("got %q, redelivered: %t", d.Body, d.Redelivered)
			}
		})
	}
}
