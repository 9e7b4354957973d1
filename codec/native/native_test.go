package native

import (
	"bytes"
	"testing"

	"github.com/leveretmq/leveret/codec"
)

func samples() []Fields {
	a, b, c, table := []byte("a"), []byte("bb"), []byte("ccc"), codec.Table(nil).AppendInt("n", 1)
	message := Message{a, b, c, []byte{0x10, 0, 2}, []byte("body")}
	return []Fields{
		&Open{60, a, b, c, a}, &DeclareExchange{a, b, true, false, true, false, table}, &DeleteExchange{a, true},
		&DeclareQueue{a, false, true, false, true, table}, &DeleteQueue{a, false, true}, &QueueStatus{a, 1 << 40, 3},
		&Binding{a, b, c, table}, &Subscribe{7, a, true, false, 9, table}, &Cancel{7},
		&message, &Published{3, true}, &Settle{a, b, true, false}, &Delivery{true, message},
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	for _, m := range samples() {
		encoded := m.Append(nil)
		if n := testing.AllocsPerRun(10, func() { _ = m.Decode(encoded) }); n != 0 {
			t.Errorf("%T: %v allocations", m, n)
		}
	}
}

// FuzzFields checks that whatever decodes encodes to the same bytes.
func FuzzFields(f *testing.F) {
	for _, m := range samples() {
		encoded := m.Append(nil)
		if err := m.Decode(encoded); err != nil {
			f.Fatalf("%T: %v", m, err)
		}
		for end := range len(encoded) + 1 {
			f.Add(encoded[:end])
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, m := range samples() {
			if _, delivery := m.(*Delivery); m.Decode(input) != nil || delivery && input[0] > 1 { // it may have flags to come
				continue
			}
			if again := m.Append(nil); !bytes.Equal(again, input) {
				t.Fatalf("%T: %x became %x", m, input, again)
			}
		}
		if h, size, err := ParseHeader(input); err == nil && size <= len(input) {
			if again := h.Append(nil, size-HeaderSize); !bytes.HasPrefix(input, again) {
				t.Fatalf("the header of %x became %x", input, again)
			}
		}
	})
}
