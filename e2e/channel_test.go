package e2e

import (
	"regexp"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

func TestConversationSurvivesOneByteAtATime(t *testing.T) {
	t.Parallel()
	r, q := dialRaw(t, shared), unique()
	r.trickle = true
	r.open(defaultTuning)
	r.call(&codec.QueueDeclare{Queue: []byte(q), Durable: true})
	r.write(codec.AppendHeartbeat(nil))
	r.stream(to(q), 20).publish(2)
	r.drain(q, 20).consume(2)
	r.callOn(0, &codec.ConnectionClose{ReplyCode: codec.ReplySuccess})
	connect(t).holds(q)
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	r, q, x := openRaw(t, shared), []byte(unique()), []byte(unique())
	batch := on(1,
		&codec.ExchangeDeclare{Exchange: x, Type: []byte("fanout"), Durable: true},
		&codec.QueueDeclare{Queue: q, Durable: true},
		&codec.QueueBind{Queue: q, Exchange: x},
		&codec.ChannelFlow{Active: true},
	)
	batch = r.appendMessage(batch, &codec.BasicPublish{Exchange: x}, persistentProperties, payload(1, 2*mib))
	r.write(append(batch, on(1, &codec.BasicGet{Queue: q}, &codec.QueueDelete{Queue: q})...))

	expect[*codec.ExchangeDeclareOk](r)
	expect[*codec.QueueDeclareOk](r)
	expect[*codec.QueueBindOk](r)
	equal(t, "active", expect[*codec.ChannelFlowOk](r).Active, true)
	expect[*codec.BasicGetOk](r)
	_, body := r.content()
	must(t, checkPayload(body, 1, 2*mib))
	expect[*codec.QueueDeleteOk](r)
}

func TestContentOfManyChannelsMayInterleave(t *testing.T) {
	t.Parallel()
	const channels, pieces = 100, 4
	pieceSize := func(channel uint16) int { return 2 + int(channel)*200 }
	c, r := connect(t), openRaw(t, shared)
	q := c.queue()

	steps := make([][]byte, 2+pieces)
	for channel := uint16(2); channel < 2+channels; channel++ {
		r.callOn(channel, &codec.ChannelOpen{})
		body := payload(uint64(channel), pieces*pieceSize(channel))
		steps[0] = to(q).Append(steps[0], channel)
		steps[1] = codec.AppendContentHeader(steps[1], channel, uint64(len(body)), nil)
		for i, piece := range slices.Collect(slices.Chunk(body, pieceSize(channel))) {
			steps[2+i] = codec.AppendBody(steps[2+i], channel, piece, len(piece))
		}
	}
	for _, step := range steps {
		r.write(codec.AppendHeartbeat(step))
		r.roundTrip()
	}

	sub, seen := c.consumeAutoAck(q), map[uint64]bool{}
	for range channels {
		body := sub.next().Body
		id := payloadID(body)
		must(t, checkPayload(body, id, pieces*pieceSize(uint16(id))))
		seen[id] = true
	}
	equal(t, "distinct messages", len(seen), channels)
}

func TestBodiesAreSplitForTheConsumersFrameMax(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue()
	c.sendSizes("", q, amqp.Transient, edgeSizes)

	// The raw client fails on a frame over its limit, and on a body frame after an empty body.
	r := dialRaw(t, shared).open(codec.ConnectionTuneOk{ChannelMax: 1, FrameMax: 8 * kib})
	r.call(&codec.BasicConsume{Queue: []byte(q), NoAck: true})
	for i, size := range edgeSizes {
		_, body := r.delivery()
		must(t, checkPayload(body, uint64(i), size))
	}
}

func TestEmptyAndSlightlyOversizedBodyFramesAreAccepted(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q := c.queue()
	r.write(slices.Concat(
		on(1, to(q)),
		codec.AppendContentHeader(nil, 1, defaultFrameMax, nil),
		frame(codec.FrameBody, 1, nil),
		frame(codec.FrameBody, 1, payload(1, defaultFrameMax)),
	))
	must(t, checkPayload(c.consume(q).next().Body, 1, defaultFrameMax))
}

func TestHalfSentMessageIsNeverDelivered(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q, witness := c.queue(), unique()
	r.call(&codec.QueueDeclare{Queue: []byte(witness), Exclusive: true})
	message := r.appendMessage(nil, to(q), nil, payload(1, mib))
	r.write(message[:len(message)/2])
	must(t, r.socket.Close())

	awaitGone(t, c.lookUpQueue, witness)
	c.holds(q)
}

func TestFailedChannelIgnoresEverythingUntilCloseOk(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q := c.queueWith("a")
	r.callOn(2, &codec.ChannelOpen{})
	r.send(&codec.BasicGet{Queue: []byte(unique())})
	equal(t, "code", r.closure().code, codec.NotFound)

	r.send(&codec.QueuePurge{Queue: []byte(q)})
	r.publish(to(q), nil, payload(1, 300*kib))
	r.callOn(2, &codec.BasicQos{})
	r.reopen()
	c.holds(q, "a")
}

func TestCrossingChannelClosesAreBothAnswered(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	r.send(&codec.BasicGet{Queue: []byte(unique())})
	equal(t, "code", r.closure().code, codec.NotFound)
	r.call(&codec.ChannelClose{ReplyCode: codec.ReplySuccess})
	r.reopen()
}

func TestChannelPerMessageLosesNothing(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.durableQueue()
	sub := c.consumeAutoAck(q)
	for _, m := range messages(amqp.Persistent, numbers(200)) {
		brief := c.unconfirmedSibling()
		must(t, brief.Publish("", q, false, false, m))
		must(t, brief.Close())
		sub.gets(string(m.Body))
	}
}

func TestChannelMaxIsEnforced(t *testing.T) {
	t.Parallel()
	r := dialRaw(t, shared).open(codec.ConnectionTuneOk{ChannelMax: 2, FrameMax: defaultFrameMax})
	r.callOn(2, &codec.ChannelOpen{})
	r.write(on(3, &codec.ChannelOpen{}))
	got := r.closure()
	equal(t, "closed channel", got.channel, 0)
	equal(t, "code", got.code, codec.NotAllowed)
	contains(t, "text", got.text, "channel_max (2)")
}

func TestServerNamesConsumersUniquely(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	consume := &codec.BasicConsume{Queue: []byte(connect(t).queue())}
	first := string(r.call(consume).(*codec.BasicConsumeOk).ConsumerTag)
	second := string(r.call(consume).(*codec.BasicConsumeOk).ConsumerTag)
	if !regexp.MustCompile(`^amq\.ctag-[\w-]{22}$`).MatchString(first) || first == second {
		t.Fatalf("tags %q and %q are malformed or the same", first, second)
	}
}

func TestCancelNoticeGoesOnlyToClientsThatAsk(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q := c.queue()
	r.call(&codec.BasicConsume{Queue: []byte(q)})
	cancelled := c.NotifyCancel(make(chan string, 1))
	c.consume(q)

	c.deleteQueue(q)
	receive(t, cancelled)
	r.roundTrip()
}

func TestRecoverAsyncRequeuesWithoutAReply(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	get := &codec.BasicGet{Queue: []byte(connect(t).queueWith("a"))}
	r.call(get)
	r.content()
	r.send(&codec.BasicRecoverAsync{Requeue: true})
	equal(t, "redelivered", r.call(get).(*codec.BasicGetOk).Redelivered, true)
}
