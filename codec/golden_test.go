package codec

import "testing"

func TestFramesHaveTheSpecifiedBytes(t *testing.T) {
	properties := PropertyValues{
		ContentType: []byte("a/b"), Headers: Table{}.AppendBool("h", true),
		DeliveryMode: Persistent, Timestamp: 258, AppID: []byte{},
	}
	for _, tc := range []struct {
		name string
		got  []byte
		want string
	}{
		{"heartbeat", AppendHeartbeat(nil), "\x08\x00\x00\x00\x00\x00\x00\xce"},
		{
			"connection.tune",
			(&ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60}).Append(nil, 0),
			"\x01\x00\x00\x00\x00\x00\x0c" + "\x00\x0a\x00\x1e" + "\x07\xff" + "\x00\x02\x00\x00" + "\x00\x3c" + "\xce",
		},
		{
			"connection.open",
			(&ConnectionOpen{VirtualHost: []byte("/")}).Append(nil, 0),
			"\x01\x00\x00\x00\x00\x00\x08" + "\x00\x0a\x00\x28" + "\x01/" + "\x00" + "\x00" + "\xce",
		},
		{
			"channel.open-ok",
			(&ChannelOpenOk{}).Append(nil, 258),
			"\x01\x01\x02\x00\x00\x00\x08" + "\x00\x14\x00\x0b" + "\x00\x00\x00\x00" + "\xce",
		},
		{
			"channel.close",
			(&ChannelClose{ReplyCode: NotFound, ReplyText: []byte("no"), ClassID: 50, MethodID: 10}).Append(nil, 1),
			"\x01\x00\x01\x00\x00\x00\x0d" + "\x00\x14\x00\x28" + "\x01\x94" + "\x02no" + "\x00\x32\x00\x0a" + "\xce",
		},
		{
			"queue.declare",
			(&QueueDeclare{Queue: []byte("q"), Durable: true, AutoDelete: true, Arguments: Table{}.AppendString("k", "v")}).Append(nil, 1),
			"\x01\x00\x01\x00\x00\x00\x15" + "\x00\x32\x00\x0a" + "\x00\x00" + "\x01q" + "\x0a" +
				"\x00\x00\x00\x08\x01kS\x00\x00\x00\x01v" + "\xce",
		},
		{
			"basic.publish",
			(&BasicPublish{Exchange: []byte("ex"), RoutingKey: []byte("key"), Mandatory: true}).Append(nil, 1),
			"\x01\x00\x01\x00\x00\x00\x0e" + "\x00\x3c\x00\x28" + "\x00\x00" + "\x02ex" + "\x03key" + "\x01" + "\xce",
		},
		{
			"basic.deliver",
			(&BasicDeliver{ConsumerTag: []byte("c"), DeliveryTag: 258, Redelivered: true, RoutingKey: []byte("q")}).Append(nil, 1),
			"\x01\x00\x01\x00\x00\x00\x12" + "\x00\x3c\x00\x3c" + "\x01c" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x01" +
				"\x00" + "\x01q" + "\xce",
		},
		{
			"basic.nack",
			(&BasicNack{DeliveryTag: 1, Requeue: true}).Append(nil, 1),
			"\x01\x00\x01\x00\x00\x00\x0d" + "\x00\x3c\x00\x78" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x02" + "\xce",
		},
		{
			"content header without properties",
			AppendContentHeader(nil, 1, 5, nil),
			"\x02\x00\x01\x00\x00\x00\x0e" + "\x00\x3c\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x05" + "\x00\x00" + "\xce",
		},
		{
			"properties",
			properties.Append(nil),
			"\xb0\x48" + "\x03a/b" + "\x00\x00\x00\x04\x01ht\x01" + "\x02" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x00",
		},
		{
			"body in two frames",
			AppendBody(nil, 1, []byte("hello"), 3),
			"\x03\x00\x01\x00\x00\x00\x03hel\xce" + "\x03\x00\x01\x00\x00\x00\x02lo\xce",
		},
		{"empty body", AppendBody(nil, 1, nil, 3), ""},
	} {
		if string(tc.got) != tc.want {
			t.Errorf("%s:\n got %q\nwant %q", tc.name, tc.got, tc.want)
		}
	}
}
