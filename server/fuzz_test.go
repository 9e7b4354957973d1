package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

const frameMax = 128 << 10

func on(channel uint16, methods ...codec.Method) (frames []byte) {
	for _, m := range methods {
		frames = m.Append(frames, channel)
	}
	return frames
}

func handshake() []byte {
	capabilities := codec.Table{}.AppendBool("consumer_cancel_notify", true).AppendBool("authentication_failure_close", true)
	return slices.Concat([]byte(codec.ProtocolHeader), on(0,
		&codec.ConnectionStartOk{
			ClientProperties: codec.Table{}.AppendTable("capabilities", capabilities),
			Mechanism:        []byte("PLAIN"), Response: []byte("\x00guest\x00guest"),
		},
		&codec.ConnectionTuneOk{FrameMax: frameMax}, &codec.ConnectionOpen{VirtualHost: []byte("/")},
	), on(1, &codec.ChannelOpen{}))
}

func message(exchange, key string, properties codec.PropertyValues, size int) []byte {
	frames := on(1, &codec.BasicPublish{Exchange: []byte(exchange), RoutingKey: []byte(key), Mandatory: true})
	frames = codec.AppendContentHeader(frames, 1, uint64(size), properties.Append(nil))
	return codec.AppendBody(frames, 1, make([]byte, size), 1+size*2/3)
}

// conversations are what follows the handshake in the seeds.
func conversations() [][]byte {
	q, x, tag := []byte("q"), []byte("x"), []byte("t")
	declare, consume := on(1, &codec.QueueDeclare{Queue: q}), on(1, &codec.BasicConsume{Queue: q, ConsumerTag: tag})
	with := func(arguments codec.Table) []byte {
		return on(1, &codec.QueueDeclare{Queue: q, Durable: true, Arguments: arguments})
	}
	bound := func(typ, key string, arguments codec.Table) []byte {
		return on(1, &codec.ExchangeDeclare{Exchange: x, Type: []byte(typ), Arguments: arguments},
			&codec.QueueBind{Queue: q, Exchange: x, RoutingKey: []byte(key), Arguments: arguments})
	}
	var none codec.PropertyValues
	headers := codec.Table{}.AppendString("x-delayed-type", "fanout").AppendInt("x-delay", 1)
	plain, sync := message("", "q", none, 5), on(1, &codec.BasicQos{PrefetchCount: 2})
	rich := message("", "q", codec.PropertyValues{DeliveryMode: codec.Persistent, Priority: 5, Expiration: []byte("100"), Headers: headers}, 3)
	return [][]byte{
		slices.Concat(declare, consume, plain, plain, sync, on(1, &codec.BasicAck{DeliveryTag: 1}, &codec.BasicRecover{Requeue: true},
			&codec.BasicCancel{ConsumerTag: tag}, &codec.ChannelClose{}), on(0, &codec.ConnectionClose{})),
		slices.Concat(with(codec.Table{}.AppendInt("x-max-priority", 5)), on(1, &codec.ConfirmSelect{}), rich, message("", "nowhere", none, 0),
			on(1, &codec.BasicGet{Queue: q}, &codec.BasicNack{Multiple: true, Requeue: true}, &codec.QueuePurge{Queue: q})),
		slices.Concat(declare, on(1, &codec.TxSelect{}), consume, plain, on(1, &codec.TxCommit{}), sync,
			on(1, &codec.BasicAck{DeliveryTag: 1}, &codec.TxRollback{}, &codec.BasicReject{DeliveryTag: 1}, &codec.TxCommit{}), plain),
		slices.Concat(with(codec.Table{}.AppendString("x-queue-type", "quorum").AppendInt("x-delivery-limit", 1)), sync, consume, rich,
			on(1, &codec.QueueBind{Queue: q, Exchange: []byte("amq.fanout")}, &codec.BasicNack{Multiple: true, Requeue: true}, &codec.QueueDelete{Queue: q})),
		slices.Concat(with(codec.Table{}.AppendInt("x-max-length", 1).AppendInt("x-message-ttl", 1).AppendString("x-dead-letter-exchange", "x")),
			bound("topic", "#.*", nil), plain, plain, message("x", "a.b", none, 1), on(1, &codec.ExchangeDelete{Exchange: x})),
		slices.Concat(declare, bound("headers", "", headers), consume, message("x", "", codec.PropertyValues{Headers: headers}, 1)),
		slices.Concat(declare, bound("x-delayed-message", "", headers), message("x", "", codec.PropertyValues{Headers: headers}, 1)),
		slices.Concat(declare, bound("x-consistent-hash", "2", nil), on(1, &codec.ExchangeBind{Source: []byte("amq.direct"), Destination: x}),
			message("amq.direct", "", none, 1), on(1, &codec.QueueUnbind{Queue: q, Exchange: x, RoutingKey: []byte("2")})),
		slices.Concat(on(1, &codec.BasicConsume{Queue: []byte("amq.rabbitmq.reply-to"), NoAck: true}, &codec.QueueDeclare{Exclusive: true}),
			message("", "q", codec.PropertyValues{ReplyTo: []byte("amq.rabbitmq.reply-to")}, 1), on(2, &codec.ChannelOpen{}, &codec.BasicGet{})),
		slices.Concat(declare, consume, message("", "q", none, broker.LargeBodyBytes+1)),
		slices.Concat(on(1, &codec.BasicPublish{}), codec.AppendContentHeader(nil, 1, broker.MaxBodyBytes, nil)),
	}
}

// FuzzConnection sends input in pieces, whose sizes are the cuts in turn.
func FuzzConnection(f *testing.F) {
	f.Add(false, append(handshake(), conversations()[0]...), []byte{6, 0, 40})
	f.Add(false, []byte(wire.Opening+"\x7f\xff\x22\x00"), []byte{})
	for i, input := range conversations() {
		f.Add(true, input, []byte{})
		f.Add(true, input, []byte{byte(i), 200})
	}
	s := startStack(f, nil)
	idle := s.core.MemoryUse()
	f.Fuzz(func(t *testing.T, loggedIn bool, input, cuts []byte) {
		var pieces [][]byte
		isNative := !loggedIn && bytes.HasPrefix(input, []byte(wire.Opening))
		if loggedIn {
			pieces = append(pieces, handshake())
		}
		for i := 0; len(input) > 0; i++ {
			size := len(input)
			if len(cuts) > 0 && i < 256 {
				size = min(size, 1+int(cuts[i%len(cuts)]))
			}
			pieces, input = append(pieces, input[:size]), input[size:]
		}
		output := s.converse(t, pieces)
		if methods, err := checkOutput(output); err != nil && !isNative {
			t.Fatal(err)
		} else if loggedIn && !slices.Contains(methods, codec.IDChannelOpenOk) {
			t.Fatalf("a valid handshake got only %v", methods)
		}
		s.checkLog(t) // which has any panic that was recovered
		s.awaitIdle(t, idle)
	})
}

func TestSeedsOfTheFuzzerReachDeliveriesConfirmsAndCommits(t *testing.T) {
	s := startStack(t, nil)
	idle := s.core.MemoryUse()
	var all []codec.MethodID
	for _, input := range conversations() {
		methods, err := checkOutput(s.converse(t, [][]byte{handshake(), input}))
		must(t, err)
		all = append(all, methods...)
		s.awaitIdle(t, idle)
	}
	for _, id := range []codec.MethodID{codec.IDBasicDeliver, codec.IDBasicGetOk, codec.IDBasicReturn, codec.IDBasicAck, codec.IDTxCommitOk} {
		if !slices.Contains(all, id) {
			t.Errorf("no seed gets %v", id)
		}
	}
}

func socketPair(t testing.TB) (ours, theirs *net.UnixConn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	must(t, err)
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		ends[i], err = net.FileConn(file)
		must(t, errors.Join(err, file.Close()))
	}
	return ends[0].(*net.UnixConn), ends[1].(*net.UnixConn)
}

// converse sends each piece as one read, hangs up, and returns all that came back.
func (s *stack) converse(t testing.TB, pieces [][]byte) []byte {
	ours, theirs := socketPair(t)
	defer ours.Close()
	conn, err := s.Attach(theirs)
	must(t, err)
	lp, fed := s.core.Loops()[0], make(chan struct{})
	var feed func()
	feed = func() { // one piece in each turn of the loop
		if len(pieces) == 0 {
			close(fed)
			return
		}
		read := bytes.Clone(pieces[0])
		conn.Feed(read)
		clear(read) // as the next read would, so that a view which was kept shows
		pieces = pieces[1:]
		lp.Post(feed)
	}
	lp.Post(feed)
	await(t, fed)
	_ = ours.CloseWrite() // the broker may have hung up first
	must(t, ours.SetDeadline(time.Now().Add(patience)))
	output, err := io.ReadAll(ours)
	must(t, err)
	return output
}

// checkOutput checks the broker's frames, and returns the methods among them. The
// last frame may be cut short, since the client has hung up.
func checkOutput(output []byte) (methods []codec.MethodID, _ error) {
	var header bool
	var bodyLeft uint64
	for string(output) != codec.ProtocolHeader {
		f, size, err := codec.ParseFrame(output, frameMax+64<<10) // the broker may add headers to a full frame
		if err != nil || size > len(output) {
			return methods, err
		}
		switch output = output[size:]; {
		case f.Type == codec.FrameHeader && header:
			var properties []byte
			bodyLeft, properties, err = codec.ParseContentHeader(f.Payload)
			header, err = false, errors.Join(err, new(codec.Properties).Decode(properties))
		case f.Type == codec.FrameBody && uint64(len(f.Payload)) <= bodyLeft:
			bodyLeft -= uint64(len(f.Payload))
		case header || bodyLeft > 0 || f.Type != codec.FrameMethod && f.Type != codec.FrameHeartbeat:
			err = errors.New("it is out of place")
		case f.Type == codec.FrameMethod:
			id, args, _ := codec.SplitMethod(f.Payload)
			if m := codec.NewMethod(id); m == nil || m.Decode(args) != nil {
				err = errors.New("it is not a method")
			}
			methods, header = append(methods, id), id == codec.IDBasicDeliver || id == codec.IDBasicGetOk || id == codec.IDBasicReturn
		}
		if err != nil {
			return nil, fmt.Errorf("frame %.100q of type %d, after %v: %w", f.Payload, f.Type, methods, err)
		}
	}
	return methods, nil
}

func (s *stack) guest() broker.User {
	user, _ := s.core.LoginCertified("guest", broker.Origin{Address: netip.IPv6Loopback()}).Result()
	return user
}

// awaitIdle removes what a client has declared, and waits for all memory to come back.
func (s *stack) awaitIdle(t testing.TB, idle broker.MemoryUse) {
	t.Helper()
	eventually(t, func() error {
		if n := s.Connections(); n > 0 {
			return fmt.Errorf("%d connections are open", n)
		}
		return nil
	})
	s.onLoop(t, func() {
		// Mostly these are all, and a new virtual host costs several commits.
		if session, err := s.core.Loops()[0].OpenSession(s.guest(), "/", func(string) {}); err == nil {
			_, _ = session.DeleteQueue("q", false, false)
			_ = session.DeleteExchange("x", false)
			session.Close()
		}
	})
	if s.core.MemoryUse().Topology != idle.Topology {
		must(t, s.core.DeleteVHost(t.Context(), "/"))
		_, err := s.core.PutVHost(broker.VHostSpec{Name: "/"}, "guest")
		must(t, err)
	}
	eventually(t, func() error {
		if use := s.core.MemoryUse(); use != idle || s.HeldBytes() != 0 {
			return fmt.Errorf("the use of memory is %+v, and %d by connections; want %+v", use, s.HeldBytes(), idle)
		}
		return nil
	})
}
