package codec

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

const testMaxPayload = FrameMinSize - FrameOverhead

// publication returns a heartbeat and then one message, with its body in two frames.
func publication() []byte {
	properties := PropertyValues{DeliveryMode: Persistent, Headers: Table{}.AppendInt("n", 1)}
	b := AppendHeartbeat(nil)
	b = (&BasicPublish{Exchange: []byte("ex"), RoutingKey: []byte("a.b")}).Append(b, 7)
	b = AppendContentHeader(b, 7, 11, properties.Append(nil))
	return AppendBody(b, 7, []byte("hello world"), 8)
}

// parseFrames returns the whole frames in buf, and the bytes that they take.
func parseFrames(t *testing.T, buf []byte) (frames []Frame, used int) {
	t.Helper()
	for {
		f, size, err := ParseFrame(buf[used:], testMaxPayload)
		if err != nil {
			t.Fatalf("at byte %d: %v", used, err)
		}
		if size > len(buf)-used {
			return frames, used
		}
		frames, used = append(frames, f), used+size
	}
}

func TestParsingResumesAtEveryByte(t *testing.T) {
	stream := publication()
	want, used := parseFrames(t, stream)
	if len(want) != 5 || used != len(stream) {
		t.Fatalf("got %d frames in %d bytes, want 5 in %d", len(want), used, len(stream))
	}
	for split := range stream {
		first, used := parseFrames(t, stream[:split:split])
		second, _ := parseFrames(t, stream[used:])
		if got := slices.Concat(first, second); !reflect.DeepEqual(got, want) {
			t.Fatalf("split at %d: got %v, want %v", split, got, want)
		}
	}
}

func TestIncompleteFrameAsksForItsSize(t *testing.T) {
	frame := AppendBody(nil, 1, []byte("hello"), testMaxPayload)
	for n := range frame {
		want := len(frame)
		if n < FrameHeaderSize {
			want = FrameHeaderSize
		}
		if f, size, err := ParseFrame(frame[:n], testMaxPayload); size != want || err != nil || f.Payload != nil {
			t.Errorf("with %d bytes: got %v, %d, %v; want size %d", n, f, size, err, want)
		}
	}
}

func TestMalformedFramesAreRefused(t *testing.T) {
	for name, tc := range map[string]struct{ input, text string }{
		"type zero":         {"\x00\x00\x00\x00\x00\x00\x00", "unknown frame type 0"},
		"type four":         {"\x04\x00\x00\x00\x00\x00\x00\xce", "unknown frame type 4"},
		"second greeting":   {ProtocolHeader, "unknown frame type 65"},
		"one byte too long": {"\x03\x00\x01\x00\x00\x0f\xf9", "4089 bytes and the limit is 4088"},
		"four gigabytes":    {"\x03\x00\x01\xff\xff\xff\xff", "4294967295 bytes"},
		"bad end marker":    {"\x03\x00\x01\x00\x00\x00\x01x\x00", "end marker 0x00"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := ParseFrame([]byte(tc.input), testMaxPayload)
			checkError(t, err, FrameError, tc.text)
		})
	}
}

func TestPayloadOfExactlyTheLimitIsAccepted(t *testing.T) {
	frames, _ := parseFrames(t, AppendBody(nil, 1, make([]byte, testMaxPayload), testMaxPayload))
	if len(frames) != 1 || len(frames[0].Payload) != testMaxPayload {
		t.Errorf("got %d frames, want one that is full", len(frames))
	}
}

func TestAppendingToAViewLeavesTheInputAlone(t *testing.T) {
	input := (&QueueDeclare{Queue: []byte("q"), Arguments: Table{}.AppendInt("n", 1)}).Append(nil, 1)
	want := bytes.Clone(input)
	frames, _ := parseFrames(t, input)
	var m QueueDeclare
	if err := m.Decode(frames[0].Payload[methodIDSize:]); err != nil {
		t.Fatal(err)
	}
	for _, view := range [][]byte{frames[0].Payload, m.Queue, m.Arguments} {
		_ = append(view, 0xFF)
	}
	if !bytes.Equal(input, want) {
		t.Errorf("input became %q", input)
	}
}
