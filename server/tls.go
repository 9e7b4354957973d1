package server

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/leveretmq/leveret/segment/buffer"
)

const (
	// recordBytes is the most that one TLS record holds.
	recordBytes = 16 << 10
	// recordOverheadBytes is room for what any cipher suite adds to a record.
	recordOverheadBytes = 128
	// sealBytes of output are encrypted for one write. With their overhead they
	// fill a buffer of 512 KiB.
	sealBytes = 31 * recordBytes
	// maxSealedBytes also bounds what TLS itself sends to a peer that asks for key
	// updates and reads nothing.
	maxSealedBytes = 512 << 10
)

// A tunnel is the TLS side of a connection. After the handshake, its tls.Conn
// runs on the loop, and reads and writes memory only.
type tunnel struct {
	tls       *tls.Conn
	wire      wire
	certified string // the name in the client's certificate
	ended     error  // why there is no more input
	notified  bool   // close_notify has been sealed
}

// A wire is the net.Conn under a tunnel's tls.Conn.
type wire struct {
	net.Conn // the socket, during the handshake only
	pool     *buffer.Pool
	arrived  []byte         // a view of the loop's buffer, while it is decrypted
	sealed   *buffer.Buffer // records that are not written yet, from sent on
	sent     int
}

// drained is how a wire says that it has no input. crypto/tls keeps its state
// across an error that is temporary.
type drained struct{}

func (drained) Error() string   { return "no input" }
func (drained) Timeout() bool   { return true }
func (drained) Temporary() bool { return true }

var errUnread = errors.New("the client does not read what TLS sends it")

func (w *wire) Read(p []byte) (int, error) {
	if w.Conn != nil {
		return w.Conn.Read(p)
	} else if len(w.arrived) == 0 {
		return 0, drained{}
	}
	n := copy(p, w.arrived)
	w.arrived = w.arrived[n:]
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	if w.Conn != nil {
		return w.Conn.Write(p)
	} else if w.sealed != nil && len(w.sealed.B)+len(p) > maxSealedBytes {
		return 0, errUnread
	}
	w.sealed = w.pool.Append(w.sealed, p)
	return len(p), nil
}

// SetWriteDeadline is called around close_notify.
func (*wire) SetWriteDeadline(time.Time) error { return nil }

func (w *wire) dropSealed() {
	if w.sealed != nil {
		w.sealed.Release()
		w.sealed, w.sent = nil, 0
	}
}

// CertifiedName is the user that the client's verified certificate names, or empty.
func (c *Conn) CertifiedName() string {
	if c.tunnel == nil {
		return ""
	}
	return c.tunnel.certified
}

// decrypt passes on all that can be decrypted, even to a connection that is
// parked: what stayed inside the tls.Conn would never make the socket readable.
func (c *Conn) decrypt(data []byte) {
	t, plain := c.tunnel, c.loop.plaintext
	t.wire.arrived = data
	for more := true; more; {
		var n int
		n, more = t.read(plain)
		c.receive(plain[:n])
	}
	if t.wire.arrived = nil; t.wire.sealed != nil {
		c.markDirty()
	}
}

// read decrypts into plain, and reports whether it stopped because that is full.
func (t *tunnel) read(plain []byte) (total int, more bool) {
	for t.ended == nil && total < len(plain) {
		n, err := t.tls.Read(plain[total:])
		if total += n; errors.Is(err, drained{}) {
			return total, false
		}
		t.ended = err
	}
	return total, t.ended == nil
}

// writeTo encrypts and writes until all is written, or the socket is full. The
// output may be nil. If it is the last, close_notify follows it.
func (t *tunnel) writeTo(fd int, o *output, last bool, scratch []byte) (done bool, err error) {
	for w := &t.wire; ; w.dropSealed() {
		if w.sealed == nil {
			if err := t.seal(o, last, scratch); err != nil || w.sealed == nil {
				return err == nil, err
			}
		}
		n, err := writeSome(fd, [][]byte{w.sealed.B[w.sent:]})
		if w.sent += n; w.sent < len(w.sealed.B) {
			return false, err
		}
	}
}

// seal encrypts the next of the output, in records that are full but for the last.
func (t *tunnel) seal(o *output, last bool, scratch []byte) error {
	if o != nil && o.unwritten() {
		size := min(o.bytes, sealBytes)
		t.wire.sealed = t.wire.pool.Get(size + (size+recordBytes-1)/recordBytes*recordOverheadBytes)
		for taken := 0; taken < sealBytes && o.unwritten(); taken += recordBytes {
			if _, err := t.tls.Write(o.take(scratch[:recordBytes])); err != nil {
				return err
			}
		}
	} else if last && !t.notified {
		t.notified = true
		return t.tls.CloseWrite()
	}
	return nil
}
