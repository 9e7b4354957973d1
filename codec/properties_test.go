package codec

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// propertyValues generates any subset of the properties, in the form that
// Properties.Values gives, along with the flags of that subset.
func propertyValues(t *rapid.T) (PropertyValues, PropertyFlags) {
	var v PropertyValues
	drawFields(t, &v)
	flags := PropertyFlags(rapid.Uint16().Draw(t, "flags")) &^ unusedFlags
	for i, flag := 0, FlagContentType; flag >= FlagClusterID; i, flag = i+1, flag>>1 {
		if flags&flag == 0 {
			reflect.ValueOf(&v).Elem().Field(i).SetZero()
		}
	}
	v.ExplicitZeros = flags & (octetFlags | FlagTimestamp)
	return v, flags
}

func TestPropertiesSurviveARoundTrip(t *testing.T) {
	var p Properties // shared, so that stale offsets would show
	rapid.Check(t, func(t *rapid.T) {
		want, flags := propertyValues(t)
		wantSize := rapid.Uint64().Draw(t, "body size")
		frame := AppendContentHeader(nil, 1, wantSize, want.Append(nil))
		f, _, err := ParseFrame(frame, len(frame))
		if err != nil || f.Type != FrameHeader {
			t.Fatalf("ParseFrame = %v, %v", f, err)
		}
		size, raw, err := ParseContentHeader(f.Payload)
		if err != nil || size != wantSize {
			t.Fatalf("body size is %d, %v; want %d", size, err, wantSize)
		}
		if err := p.Decode(raw); err != nil {
			t.Fatal(err)
		}
		if got := p.Values(); !reflect.DeepEqual(got, want) || p.Flags() != flags || !bytes.Equal(p.Raw(), raw) {
			t.Fatalf("got %#x %+v, want %#x %+v", p.Flags(), got, flags, want)
		}
		for n := range raw {
			if p.Decode(raw[:n:n]) == nil {
				t.Fatalf("the first %d of %d bytes decode", n, len(raw))
			}
		}
	})
}

func TestMalformedPropertiesAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		raw  string
		code ReplyCode
		text string
	}{
		"no flags":           {"\x00", FrameError, "ends before"},
		"missing property":   {"\x10\x00", FrameError, "ends before"},
		"short string":       {"\x80\x00\x05abc", FrameError, "ends before"},
		"short timestamp":    {"\x00\x40\x00\x00", FrameError, "ends before"},
		"oversized headers":  {"\x20\x00\xff\xff\xff\xff", FrameError, "ends before"},
		"trailing bytes":     {"\x10\x00\x02xx", FrameError, "2 bytes follow"},
		"more flags":         {"\x00\x01\x00\x00", SyntaxError, "flags 0x0001"},
		"fifteenth property": {"\x00\x02", SyntaxError, "flags 0x0002"},
		"malformed headers":  {"\x20\x00\x00\x00\x00\x03\x01kI", SyntaxError, "'k' is cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			var p Properties
			if err := p.Decode([]byte("\x10\x00\x02")); err != nil {
				t.Fatal(err)
			}
			checkError(t, p.Decode([]byte(tc.raw)), tc.code, tc.text)
			if p.Flags() != 0 || p.DeliveryMode() != 0 {
				t.Error("the earlier message's properties remain")
			}
		})
	}
}

func TestMalformedContentHeadersAreRefused(t *testing.T) {
	payload := make([]byte, propertiesOffset+propertyFlagsSize)
	payload[1] = ClassQueue
	_, _, err := ParseContentHeader(payload)
	checkError(t, err, UnexpectedFrame, "expected content header for class 60, got one for class 50 instead")
	_, _, err = ParseContentHeader(payload[:len(payload)-1])
	checkError(t, err, FrameError, "too short")
}
