package codec

import "testing"

func checkNoAllocations(t *testing.T, what string, f func() error) {
	t.Helper()
	var err error
	if n := testing.AllocsPerRun(10, func() { err = f() }); n != 0 || err != nil {
		t.Errorf("%s: %v allocations, error %v", what, n, err)
	}
}

func TestNoMethodAllocates(t *testing.T) {
	for _, id := range allMethodIDs() {
		m := methods(id).Example(1)
		args, out := encodeArgs(m), m.Append(nil, 1)
		checkNoAllocations(t, id.String(), func() error {
			out = m.Append(out[:0], 1)
			return m.Decode(args)
		})
	}
}

func TestRelayingAMessageKeepsEverythingOnTheStack(t *testing.T) {
	stream := publication()
	frames, _ := parseFrames(t, stream)
	checkNoAllocations(t, "relay", func() error {
		if _, _, err := ParseFrame(stream, testMaxPayload); err != nil {
			return err
		}
		_, args, err := SplitMethod(frames[1].Payload)
		if err != nil {
			return err
		}
		var publish BasicPublish
		if err := publish.Decode(args); err != nil {
			return err
		}
		size, raw, err := ParseContentHeader(frames[2].Payload)
		if err != nil {
			return err
		}
		var properties Properties
		if err := properties.Decode(raw); err != nil {
			return err
		}
		if v, _ := properties.Headers().Get("n"); !v.Equal(Value{[]byte{1}, KindInt8}) {
			t.Error("header n is not 1")
		}

		var out, scratch [256]byte
		deliver := BasicDeliver{ConsumerTag: []byte("tag"), RoutingKey: publish.RoutingKey}
		values := properties.Values()
		b := AppendContentHeader(deliver.Append(out[:0], 1), 1, size, values.Append(scratch[:0]))
		AppendBody(b, 1, frames[3].Payload, testMaxPayload)
		return nil
	})
}

func TestBuildingATableInPlaceDoesNotAllocate(t *testing.T) {
	buf := make(Table, 0, 256)
	checkNoAllocations(t, "build", func() error {
		return buf.AppendInt("i", 1).AppendBool("b", true).AppendString("s", "v").Validate()
	})
}
