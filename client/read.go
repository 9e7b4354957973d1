package client

import (
	"bufio"
	"cmp"
	"io"
	"time"

	"github.com/leveretmq/leveret/codec/native"
)

const readBytes = 128 << 10

type frame struct {
	native.Header
	fields []byte // its own
}

// Read reads the socket, which must not be silent for too long.
func (l *link) Read(p []byte) (int, error) {
	// The broker looks at its clock only now and then.
	if err := l.raw.SetReadDeadline(time.Now().Add(2*l.conn.Heartbeat + time.Second)); err != nil {
		return 0, err
	}
	return l.socket.Read(p)
}

func (l *link) read() {
	c := l.conn
	input := bufio.NewReaderSize(l, readBytes)
	var frames []frame
	var err error
	for err == nil {
		if frames, err = readFrames(input, frames[:0]); err == nil {
			err = l.handleAll(frames)
		}
		clear(frames)
	}
	l.hangUp()
	c.mu.Lock()
	l.lose(err)
	c.mu.Unlock()
	close(l.gone)
}

func (l *link) hangUp() { _ = l.raw.Close() }

// readFrames waits for one frame, and adds those that have come whole with it.
func readFrames(input *bufio.Reader, frames []frame) ([]frame, error) {
	for len(frames) == 0 || input.Buffered() >= native.HeaderSize {
		start, peekErr := input.Peek(native.HeaderSize)
		h, size, err := native.ParseHeader(start)
		if err := cmp.Or(err, peekErr); err != nil {
			return nil, err
		} else if len(frames) > 0 && size > input.Buffered() {
			break
		}
		_, _ = input.Discard(native.HeaderSize)
		f := frame{h, make([]byte, size-native.HeaderSize)}
		if _, err := io.ReadFull(input, f.fields); err != nil {
			return nil, err
		}
		frames = append(frames, f)
	}
	return frames, nil
}

func (l *link) handleAll(frames []frame) (err error) {
	c := l.conn
	var events []Event
	c.mu.Lock()
	for i := 0; i < len(frames) && err == nil && l.err == nil; i++ {
		err = l.handle(&frames[i], &events)
	}
	c.mu.Unlock()
	for _, e := range events {
		c.report(e.Kind, e.Err)
	}
	return err
}

func (l *link) handle(f *frame, events *[]Event) error {
	n := l.conn.lanes[f.Channel]
	if n != nil && n.link != l {
		n = nil
	}
	if f.Type == native.TypeDeliver {
		if n != nil && n.subscription != nil {
			n.subscription.receive(f.fields)
		}
		return nil
	} else if f.Type > native.TypeUnblocked {
		return nil
	}
	code, result, err := native.ParseStatus(f.fields)
	if err != nil {
		return err
	}
	var refused error
	if code != 0 {
		refused = refusal(code, string(result))
	}
	switch {
	case f.Type == native.TypeBlocked:
		*events = append(*events, Event{Blocked, refused})
	case f.Type == native.TypeUnblocked:
		*events = append(*events, Event{Kind: Unblocked})
	case f.Type == native.TypeClosed && (f.Channel == 0 || n == l.conn.control):
		l.tell(0, native.TypeClose, nil) // behind the last acks, which still count
		l.lose(refusal(code, string(result)))
	case f.Type != native.TypePublish && !f.Type.ServerOnly():
		l.answer(f.ID, result, refused)
	case n == nil:
	case f.Type == native.TypePublish:
		return n.confirm(f.ID, result, refused)
	case f.Type == native.TypeClosed:
		l.closed(n, refusal(code, string(result)))
	case n.subscription != nil:
		l.conn.topology.forgetQueue(n.subscription.queue)
		n.subscription.stop(refusal(code, string(result)))
	}
	return nil
}

func (l *link) answer(id uint32, result []byte, err error) {
	if k := l.calls[id]; k != nil {
		if delete(l.calls, id); err == nil && k.accept != nil {
			err = k.accept(result)
		}
		k.finish(err)
	}
}

// closed ends a lane that the broker has closed.
func (l *link) closed(n *lane, cause error) {
	for id, k := range l.calls {
		if k.channel == n.number {
			l.answer(id, nil, cause)
		}
	}
	n.detach(cause)
	n.end(cause)
}
