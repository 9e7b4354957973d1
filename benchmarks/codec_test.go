package benchmarks

import (
	"testing"

	"github.com/leveretmq/leveret/codec"
)

const codecMaxPayload = 128<<10 - codec.FrameOverhead

var (
	codecPublish = codec.BasicPublish{Exchange: []byte("events"), RoutingKey: []byte("orders.eu.created")}
	codecDeliver = codec.BasicDeliver{
		ConsumerTag: []byte("amq.ctag-0123456789abcdefghijkl"), DeliveryTag: 1 << 20,
		Exchange: codecPublish.Exchange, RoutingKey: codecPublish.RoutingKey,
	}
	codecAck        = codec.BasicAck{DeliveryTag: 1 << 20}
	codecPersistent = codec.PropertyValues{DeliveryMode: codec.Persistent}
	codecHeaders    = codec.Table{}.AppendString("lang", "py").AppendString("task", "shop.tasks.send_receipt").
			AppendInt("retries", 0).AppendBool("ignore_result", false).
			AppendTable("trace", codec.Table{}.AppendString("id", "4bf92f3577b34da6"))
)

func BenchmarkCodecMethod(b *testing.B) {
	for _, m := range []codec.Method{&codecPublish, &codecDeliver, &codecAck} {
		frame := m.Append(nil, 1)
		b.Run(m.ID().String()+"/append", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				frame = m.Append(frame[:0], 1)
			}
		})
		b.Run(m.ID().String()+"/decode", func(b *testing.B) {
			b.ReportAllocs()
			id, args, _ := codec.SplitMethod(frame[codec.FrameHeaderSize : len(frame)-1])
			decoded := codec.NewMethod(id)
			for b.Loop() {
				if err := decoded.Decode(args); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCodecProperties(b *testing.B) {
	for _, bc := range []struct {
		name   string
		values codec.PropertyValues
	}{
		{"none", codec.PropertyValues{}},
		{"persistent", codecPersistent},
		{"task", codec.PropertyValues{
			ContentType: []byte("application/json"), Headers: codecHeaders, DeliveryMode: codec.Persistent,
			CorrelationID: []byte("8c5f1b0e"), ReplyTo: []byte("replies"), Timestamp: 1 << 30,
		}},
	} {
		b.Run(bc.name, func(b *testing.B) {
			b.ReportAllocs()
			raw := bc.values.Append(nil)
			var p codec.Properties
			for b.Loop() {
				if err := p.Decode(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCodecTableGet(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, ok := codecHeaders.Get("CC"); ok {
			b.Fatal("found a header that is absent")
		}
	}
}

// BenchmarkCodecReadPublish is all the decoding that one small message needs.
func BenchmarkCodecReadPublish(b *testing.B) {
	b.ReportAllocs()
	message := codecPublish.Append(nil, 1)
	message = codec.AppendContentHeader(message, 1, 16, codecPersistent.Append(nil))
	message = codec.AppendBody(message, 1, make([]byte, 16), codecMaxPayload)
	var publish codec.BasicPublish
	var properties codec.Properties
	for b.Loop() {
		if err := decodePublish(message, &publish, &properties); err != nil {
			b.Fatal(err)
		}
	}
}

func decodePublish(input []byte, publish *codec.BasicPublish, properties *codec.Properties) error {
	for len(input) > 0 {
		f, size, err := codec.ParseFrame(input, codecMaxPayload)
		var rest []byte
		switch f.Type {
		case codec.FrameMethod:
			if _, rest, err = codec.SplitMethod(f.Payload); err == nil {
				err = publish.Decode(rest)
			}
		case codec.FrameHeader:
			if _, rest, err = codec.ParseContentHeader(f.Payload); err == nil {
				err = properties.Decode(rest)
			}
		}
		if err != nil {
			return err
		}
		input = input[size:]
	}
	return nil
}

// BenchmarkCodecWriteDelivery is all the encoding that one small message needs.
func BenchmarkCodecWriteDelivery(b *testing.B) {
	b.ReportAllocs()
	properties, body := codecPersistent.Append(nil), make([]byte, 16)
	var out []byte
	for b.Loop() {
		out = codecDeliver.Append(out[:0], 1)
		out = codec.AppendContentHeader(out, 1, uint64(len(body)), properties)
		out = codec.AppendBody(out, 1, body, codecMaxPayload)
	}
}
