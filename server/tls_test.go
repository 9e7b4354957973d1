package server

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// A tap is a client's socket that can hold back writes, and keeps what it reads.
type tap struct {
	net.Conn
	holding    bool
	held, seen bytes.Buffer
}

func (c *tap) Write(p []byte) (int, error) {
	if c.holding {
		return c.held.Write(p)
	}
	return c.Conn.Write(p)
}

func (c *tap) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.seen.Write(p[:n])
	return n, err
}

// connectTapped returns a client that has held back the end of its handshake.
func (r *rig) connectTapped() (*tls.Conn, *tap) {
	socket, config := &tap{Conn: r.dial(r.cfg.TLSListener)}, r.authority.Client()
	config.VerifyConnection = func(tls.ConnectionState) error { socket.holding = true; return nil }
	client := tls.Client(socket, config)
	must(r.t, client.Handshake())
	return client, socket
}

func (c *tap) release(t *testing.T) {
	send(t, c.Conn, c.held.String())
	c.held.Reset()
}

func TestInputThatArrivesWithTheHandshakeIsRead(t *testing.T) {
	client, socket := newRig(t, true).connectTapped()
	send(t, client, "AMQP\x00\x00\x09\x01")
	socket.release(t)
	expect(t, client, "AMQP\x00\x00\x09\x01")
}

func TestRecordMayArriveAByteAtATime(t *testing.T) {
	r := newRig(t, true)
	client, socket := r.connectTapped()
	socket.release(t)
	await(t, r.peers)
	send(t, client, "ping")
	for _, b := range socket.held.Bytes() {
		send(t, socket.Conn, string([]byte{b}))
		r.poll()
	}
	expect(t, client, "ping")
}

func TestCloseNotifyWaitsBehindParkedInput(t *testing.T) {
	r := newRig(t, true)
	client, socket := r.connectTapped()
	socket.release(t)
	p := await(t, r.peers)
	got, resumed := make(chan string, 2), false
	r.onLoop(func() {
		p.onRead = func(data []byte) int {
			got <- string(data[:1])
			p.Park(func() bool { return resumed }, nil)
			return 1
		}
	})
	send(t, client, "ab")
	must(t, client.CloseWrite())
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	socket.release(t)
	first := await(t, got)
	r.poll()
	r.onLoop(func() { resumed = true })
	if all, cause := first+await(t, got), await(t, p.closed); all != "ab" || !errors.Is(cause, io.EOF) {
		t.Errorf("got %q and %v", all, cause)
	}
}

func TestDamagedRecordEndsTheConnection(t *testing.T) {
	r := newRig(t, true)
	client, p := r.connect()
	send(t, client.(*tls.Conn).NetConn(), "\x17\x03\x03\x00\x20"+noise(32))
	if cause := await(t, p.closed); cause == nil || errors.Is(cause, io.EOF) {
		t.Errorf("got %v", cause)
	}
}

func TestSmallPartsAreGatheredIntoFullRecords(t *testing.T) {
	r := newRig(t, true)
	client, socket := r.connectTapped()
	socket.release(t)
	p := await(t, r.peers)
	socket.holding = false
	echo(t, client)
	socket.seen.Reset()

	const parts, headerBytes, partBytes = 100, 7, 20_000
	text := noise(parts * partBytes)
	r.onLoop(func() {
		shared := p.Broker().Pool().Append(nil, []byte(text))
		defer shared.Release()
		for rest := shared.B; len(rest) > 0; rest = rest[partBytes:] {
			p.Write(rest[:headerBytes])
			p.Share(rest[headerBytes:partBytes], shared)
		}
	})
	expect(t, client, text)
	records := 0
	for rest := socket.seen.Bytes(); len(rest) > 0; rest = rest[5+binary.BigEndian.Uint16(rest[3:]):] {
		records++
	}
	if want := (len(text) + recordBytes - 1) / recordBytes; records != want {
		t.Errorf("got %d records, want %d", records, want)
	}
}

func TestSilentClientsGiveWayToANewOne(t *testing.T) {
	r := newRig(t, true)
	if r.maxConnections() < 3*maxHandshakes {
		t.Skip("the limit on open files is too low")
	}
	first := r.dial(r.cfg.TLSListener)
	for range maxHandshakes - 1 {
		r.dial(r.cfg.TLSListener)
	}
	client, _ := r.connect()
	echo(t, client)
	if _, err := first.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the oldest silent client got %v", err)
	}
}
