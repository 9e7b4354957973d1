package server_test

import (
	"errors"
	"testing"

	"github.com/leveretmq/leveret/client"
)

func TestNativePublisherIsToldWhenItIsUnblocked(t *testing.T) {
	t.Parallel()
	s, events := startStack(t, nil), make(chan client.Event, 4)
	conn, err := client.Dial(t.Context(), "leveret://"+s.address, client.Config{OnEvent: func(e client.Event) { events <- e }})
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel(t.Context())
	must(t, err)
	_, err = ch.DeclareQueue(t.Context(), client.Queue{Name: "q"})
	must(t, err)
	s.fillDisk(t)

	published := make(chan error, 1)
	go func() { published <- ch.Publish(t.Context(), client.Message{Key: "q"}) }()
	if e := await(t, events); e.Kind != client.Blocked || !errors.Is(e.Err, client.ErrBusy) || len(published) > 0 {
		t.Fatalf("got %+v, and %d confirms", e, len(published))
	}
	s.disk.full.Store(false)
	if e := await(t, events); e != (client.Event{Kind: client.Unblocked}) {
		t.Fatalf("got %+v", e)
	}
	must(t, await(t, published))
}
