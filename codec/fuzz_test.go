package codec

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
)

// accepted reports whether err is nil, and fails if it has no reply code.
func accepted(t *testing.T, err error) bool {
	t.Helper()
	if e := new(Error); err != nil && !errors.As(err, &e) {
		t.Fatalf("error %v has no reply code", err)
	}
	return err == nil
}

func FuzzFrames(f *testing.F) {
	f.Add(publication())
	for _, id := range allMethodIDs() {
		f.Add(methods(id).Example(1).Append(nil, 1))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for {
			frame, size, err := ParseFrame(input, testMaxPayload)
			if !accepted(t, err) || size > len(input) {
				return
			}
			input = input[size:]
			switch frame.Type {
			case FrameMethod:
				checkMethodReencodes(t, frame.Payload)
			case FrameHeader:
				if _, raw, err := ParseContentHeader(frame.Payload); accepted(t, err) {
					checkPropertiesReencode(t, raw)
				}
			}
		}
	})
}

func checkMethodReencodes(t *testing.T, payload []byte) {
	id, args, err := SplitMethod(payload)
	first, second := NewMethod(id), NewMethod(id)
	if !accepted(t, err) || first == nil || !accepted(t, first.Decode(args)) {
		return
	}
	if err := second.Decode(encodeArgs(first)); err != nil || !reflect.DeepEqual(first, second) {
		t.Fatalf("%v: %+v became %+v, error %v", id, first, second, err)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte{0, 0})
	f.Add((&PropertyValues{ContentType: []byte("a/b"), Headers: tables(2).Example(1), Priority: 1, Timestamp: 2}).Append(nil))
	f.Fuzz(checkPropertiesReencode)
}

func checkPropertiesReencode(t *testing.T, raw []byte) {
	var p Properties
	if !accepted(t, p.Decode(raw)) {
		return
	}
	values := p.Values()
	if got := values.Append(nil); !bytes.Equal(got, raw) {
		t.Fatalf("%q became %q", raw, got)
	}
}

func FuzzTable(f *testing.F) {
	for seed := range 8 {
		f.Add([]byte(tables(3).Example(seed)))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		table := Table(input)
		var rebuilt Table
		for name, v := range table.All() {
			readings(v)
			rebuilt = rebuilt.AppendValue(string(name), v)
		}
		if !accepted(t, table.Validate()) {
			return
		}
		if !bytes.Equal(rebuilt, table) {
			t.Fatalf("%q was rebuilt as %q", table, rebuilt)
		}
		canonical := table.Canonical()
		if err := canonical.Validate(); err != nil || !bytes.Equal(canonical.Canonical(), canonical) {
			t.Fatalf("canonical form %q is not stable, error %v", canonical, err)
		}
	})
}
