package codec

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func allMethodIDs() []MethodID { return slices.Sorted(maps.Keys(methodNames)) }

// drawFields gives every field of the struct that p points to a random value.
func drawFields(t *rapid.T, p any) {
	for field, v := range reflect.ValueOf(p).Elem().Fields() {
		switch {
		case field.Type == reflect.TypeFor[Table]():
			v.SetBytes(tables(2).Draw(t, field.Name))
		case v.Kind() == reflect.Slice:
			v.SetBytes(append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, MaxShortString).Draw(t, field.Name)...))
		case v.Kind() == reflect.Bool:
			v.SetBool(rapid.Bool().Draw(t, field.Name))
		default:
			v.SetUint(rapid.Uint64().Draw(t, field.Name))
		}
	}
}

func methods(id MethodID) *rapid.Generator[Method] {
	return rapid.Custom(func(t *rapid.T) Method {
		rapid.Bool().Draw(t, "unused") // rapid rejects a generator that draws nothing
		m := NewMethod(id)
		drawFields(t, m)
		return m
	})
}

func encodeArgs(m Method) []byte {
	frame := m.Append(nil, 1)
	return frame[FrameHeaderSize+methodIDSize : len(frame)-1]
}

func TestEveryMethodSurvivesARoundTrip(t *testing.T) {
	for _, id := range allMethodIDs() {
		t.Run(id.String(), rapid.MakeCheck(func(t *rapid.T) {
			const earlier = "earlier output"
			want, channel := methods(id).Draw(t, "method"), rapid.Uint16().Draw(t, "channel")
			frame, ok := bytes.CutPrefix(want.Append([]byte(earlier), channel), []byte(earlier))
			if !ok {
				t.Fatal("Append changed what the buffer held")
			}
			f, size, err := ParseFrame(frame, len(frame))
			if err != nil || size != len(frame) || f.Type != FrameMethod || f.Channel != channel {
				t.Fatalf("ParseFrame(%q) = %v, %d, %v", frame, f, size, err)
			}
			gotID, args, err := SplitMethod(f.Payload)
			if err != nil || gotID != id || want.ID() != id {
				t.Fatalf("encoded id is %v and ID() is %v, error %v", gotID, want.ID(), err)
			}
			got := methods(id).Draw(t, "reused struct")
			if err := got.Decode(args); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
		}))
	}
}

func TestMethodsOfTheWrongLengthAreRefused(t *testing.T) {
	for _, id := range allMethodIDs() {
		args := encodeArgs(methods(id).Example(1))
		for n := range args {
			checkError(t, NewMethod(id).Decode(args[:n:n]), FrameError, "cannot decode "+id.String())
		}
		checkError(t, NewMethod(id).Decode(append(args, 0)), FrameError, "follow its last field")
	}
	_, _, err := SplitMethod([]byte{0, 60, 0})
	checkError(t, err, FrameError, "too short")
}

func TestMethodWithAMalformedTableIsRefused(t *testing.T) {
	args := encodeArgs(&BasicConsume{Arguments: Table("\x01k?")})
	checkError(t, new(BasicConsume).Decode(args), SyntaxError, "unknown type '?'")
}

func TestReservedFieldsMayHoldAnything(t *testing.T) {
	var m ConnectionOpen
	if err := m.Decode([]byte("\x01/" + "\x03old" + "\x01")); err != nil || string(m.VirtualHost) != "/" {
		t.Errorf("got %q, %v", m.VirtualHost, err)
	}
}

func TestLongShortStringIsCut(t *testing.T) {
	text := bytes.Repeat([]byte("x"), 300)
	var m ChannelClose
	err := m.Decode(encodeArgs(&ChannelClose{ReplyText: text, MethodID: 10}))
	if err != nil || !bytes.Equal(m.ReplyText, text[:MaxShortString]) || m.MethodID != 10 {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestMethodIDs(t *testing.T) {
	if id := IDExchangeUnbindOk; id.Class() != 40 || id.Method() != 51 || id.String() != "exchange.unbind-ok" {
		t.Errorf("got %d, %d, %v", id.Class(), id.Method(), id)
	}
	if id := MethodID(60<<16 | 999); NewMethod(id) != nil || id.String() != "60.999" {
		t.Errorf("unknown method %v gives %v", id, NewMethod(id))
	}
}
