package codec

import (
	"bytes"
	"testing"
)

// FuzzSplitProperties compares moving message-id in and out with decoding and encoding.
func FuzzSplitProperties(f *testing.F) {
	text := []byte("text")
	for _, v := range []PropertyValues{
		{}, {MessageID: text}, {DeliveryMode: Persistent, AppID: text},
		{ContentType: text, Headers: Table(nil).AppendInt("n", 1), Priority: 3, Expiration: text, MessageID: text, Timestamp: 9},
	} {
		raw := v.Append(nil)
		f.Add(raw)
		f.Add(raw[:len(raw)-1])
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var split SplitProperties
		var decoded Properties
		err := split.Split(raw)
		if decoded.Decode(raw) != nil {
			return
		} else if err != nil || !bytes.Equal(split.ID, decoded.MessageID()) {
			t.Fatalf("got the id %q and %v, want %q", split.ID, err, decoded.MessageID())
		}
		values := decoded.Values()
		values.MessageID = []byte("new")
		if got, want := split.AppendWithID(nil, values.MessageID), values.Append(nil); !bytes.Equal(got, want) {
			t.Fatalf("with an id: got %x, want %x", got, want)
		}
		values.MessageID = nil
		got, want := split.AppendWithoutID(nil), bytes.TrimPrefix(values.Append(nil), []byte{0, 0})
		if !bytes.Equal(got, want) || len(got) != split.SizeWithoutID() {
			t.Fatalf("without an id: got %x of size %d, want %x", got, split.SizeWithoutID(), want)
		}
	})
}
