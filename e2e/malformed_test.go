package e2e

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/leveretmq/leveret/codec"
)

// A breach is input that must close its connection. It is sent with channel 1 open.
type breach struct {
	name   string
	frames []byte
}

func methodFrame(id codec.MethodID, args ...byte) []byte {
	return frame(codec.FrameMethod, 1, append(binary.BigEndian.AppendUint32(nil, uint32(id)), args...))
}

func contentHeader(channel uint16, bodySize uint64, properties ...byte) []byte {
	return codec.AppendContentHeader(nil, channel, bodySize, properties)
}

// afterPublish puts a basic.publish, to no queue, before the frames.
func afterPublish(frames ...[]byte) []byte {
	return append(on(1, to("")), slices.Concat(frames...)...)
}

// checkBreaches sends each breach on a connection of its own, beside one that must go on working.
func checkBreaches(t *testing.T, check func(*testing.T, closure), breaches ...breach) {
	t.Helper()
	bystander := connect(t)
	q := bystander.queue()
	sub := bystander.consumeAutoAck(q)
	for _, b := range breaches {
		t.Run(b.name, func(t *testing.T) {
			r := openRaw(t, shared)
			r.write(b.frames)
			got := r.closure()
			equal(t, "channel closed with "+got.text, got.channel, 0)
			check(t, got)
			r.hangUp()
		})
		bystander.publish("", q, b.name)
		sub.gets(b.name)
	}
}

// withCode is for closes whose text is in no form that a client could rely on.
func withCode(codes ...codec.ReplyCode) func(*testing.T, closure) {
	return func(t *testing.T, got closure) {
		t.Helper()
		if !slices.Contains(codes, got.code) {
			t.Fatalf("got %+v, want a code in %v", got, codes)
		}
		contains(t, "text", got.text, got.code.String()+" - ")
	}
}

func exactly(code codec.ReplyCode, text string, culprit codec.MethodID) func(*testing.T, closure) {
	return func(t *testing.T, got closure) {
		t.Helper()
		equal(t, "close", got, closing(0, code, text, culprit))
	}
}

func TestMalformedFrameIsAFrameError(t *testing.T) {
	t.Parallel()
	badEnd := func(frames []byte) []byte { return append(frames[:len(frames)-1], 0) }
	checkBreaches(t, withCode(codec.FrameError),
		breach{"bad end of a method", badEnd(on(1, &codec.BasicQos{}))},
		breach{"bad end of a body", badEnd(afterPublish(contentHeader(1, 1), frame(codec.FrameBody, 1, []byte("a"))))},
		breach{"unknown type", frame(9, 1, []byte("abc"))},
		breach{"a gigabyte announced", codec.AppendFrameHeader(nil, codec.FrameMethod, 1, 1<<30)},
		breach{"body frame over frame_max", afterPublish(
			contentHeader(1, mib), codec.AppendFrameHeader(nil, codec.FrameBody, 1, defaultFrameMax+1))},
		breach{"no method id", frame(codec.FrameMethod, 1, []byte{0})},
		breach{"truncated arguments", methodFrame(codec.IDQueueDeclare, 0, 0)},
		breach{"truncated publish", methodFrame(codec.IDBasicPublish, 0, 0, 200, 'x')},
		breach{"truncated ack", methodFrame(codec.IDBasicAck, 0, 0, 1)},
		breach{"trailing bytes", methodFrame(codec.IDBasicQos, make([]byte, 9)...)},
		breach{"truncated content header", afterPublish(frame(codec.FrameHeader, 1, []byte{0, codec.ClassBasic}))},
	)
}

func TestFrameOutOfPlaceIsUnexpected(t *testing.T) {
	t.Parallel()
	qos, body := on(1, &codec.BasicQos{}), frame(codec.FrameBody, 1, []byte("a"))
	checkBreaches(t, exactly(codec.UnexpectedFrame, "expected method frame, got non method frame instead", 0),
		breach{"header alone", contentHeader(1, 1)},
		breach{"body alone", body},
		breach{"body after an empty message", afterPublish(contentHeader(1, 0), body)},
	)
	checkBreaches(t, exactly(codec.UnexpectedFrame,
		"expected content header for class 60, got non content header frame instead", codec.IDBasicPublish),
		breach{"method for a header", afterPublish(qos)},
		breach{"body for a header", afterPublish(body)},
	)
	checkBreaches(t, exactly(codec.UnexpectedFrame,
		"expected content body, got non content body frame instead", codec.IDBasicPublish),
		breach{"method for a body", afterPublish(contentHeader(1, 2), body, qos)},
		breach{"header for a body", afterPublish(contentHeader(1, 1), contentHeader(1, 1))},
	)
	otherClass := contentHeader(1, 1)
	otherClass[codec.FrameHeaderSize+1] = codec.ClassQueue
	checkBreaches(t, withCode(codec.UnexpectedFrame),
		breach{"header of another class", afterPublish(otherClass)},
		breach{"header on channel 0", contentHeader(0, 1)},
		breach{"heartbeat on channel 1", frame(codec.FrameHeartbeat, 1, nil)},
	)
}

func TestMethodOnTheWrongChannelIsRefused(t *testing.T) {
	t.Parallel()
	checkBreaches(t, exactly(codec.ChannelError, "second 'channel.open' seen", codec.IDChannelOpen),
		breach{"second open", on(1, &codec.ChannelOpen{})},
	)
	checkBreaches(t, exactly(codec.ChannelError, "expected 'channel.open'", codec.IDBasicQos),
		breach{"unopened channel", on(2, &codec.BasicQos{})},
		breach{"highest channel", on(65535, &codec.BasicQos{})},
	)
	checkBreaches(t, withCode(codec.ChannelError),
		breach{"channel method on channel 0", on(0, &codec.BasicQos{})},
		breach{"opening channel 0", on(0, &codec.ChannelOpen{})},
		breach{"second connection.open", on(0, &codec.ConnectionOpen{VirtualHost: []byte(shared.Vhost)})},
	)
	checkBreaches(t, withCode(codec.CommandInvalid),
		breach{"connection method on a channel", on(1, &codec.ConnectionClose{})},
		breach{"a method that only brokers send", on(1, &codec.BasicQosOk{})},
	)
}

// RabbitMQ meets these with a crash of the connection's process, or not at all.
func TestUndecodableInputGetsAReason(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	badTable := codec.Table("\x01k?")
	checkBreaches(t, withCode(codec.FrameError, codec.CommandInvalid, codec.NotImplemented),
		breach{"unknown method", methodFrame(codec.ClassBasic<<16 | 999)},
		breach{"unknown class", methodFrame(999<<16 | 10)},
	)
	checkBreaches(t, withCode(codec.FrameError, codec.SyntaxError),
		breach{"unknown field type in arguments", on(1, &codec.QueueDeclare{Arguments: badTable})},
		breach{"unknown field type in headers", afterPublish(
			contentHeader(1, 0, (&codec.PropertyValues{Headers: badTable}).Append(nil)...))},
		breach{"truncated property", afterPublish(contentHeader(1, 0, 0x80, 0, 9, 'a'))},
		breach{"bytes after the properties", afterPublish(contentHeader(1, 0, 0, 0, 'a'))},
	)
	checkBreaches(t, withCode(codec.FrameError, codec.UnexpectedFrame),
		breach{"body longer than announced", afterPublish(contentHeader(1, 1), frame(codec.FrameBody, 1, []byte("ab")))},
	)
}
