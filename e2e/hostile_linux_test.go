package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/codec"
)

// A siege is a broker with hostile clients. Those stay connected until the test ends.
type siege struct {
	*broker
	c *client
	// crowd is how many connections a scenario opens that needs many.
	crowd int
}

// TestHostileClients plays each scenario beside a client that passes messages all
// the time, and then brings in a new one. With E2E_HOSTILE, the size of the crowd,
// they run one at a time, so that the latencies in the log mean something.
func TestHostileClients(t *testing.T) {
	crowd := numberFromEnv(t, "E2E_HOSTILE", 0)
	if crowd == 0 {
		t.Parallel()
	}
	for _, scenario := range []struct {
		name  string
		play  func(siege)
		flags []string
		bound int // on RssAnon, if not the usual one
	}{
		{name: "never read a large body", play: siege.neverReadLargeBodies},
		{name: "use up the descriptors", play: siege.useUpDescriptors},
		{name: "never read", play: siege.neverRead},
		{name: "never ack", play: siege.neverAck, flags: []string{"--memory-budget", "16MiB"}},
		{name: "announce huge bodies", play: siege.announceHugeBodies},
		{name: "leave frames unfinished", play: siege.leaveFramesUnfinished},
		{name: "leave bodies unfinished", play: siege.leaveBodiesUnfinished},
		{name: "leave transactions open", play: siege.leaveTransactionsOpen},
		{name: "never finish the handshake", play: siege.neverFinishTheHandshake},
		{name: "churn", play: siege.churn},
		{name: "hoard objects", play: siege.hoardObjects},
		{name: "let go of everything at once", play: siege.letGoAtOnce, flags: []string{"--memory-budget", "512MiB"}, bound: 512 * mib},
		{name: "bind with hashes", play: siege.bindWithHashes},
		{name: "nest tables", play: siege.nestTables},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			if crowd == 0 {
				t.Parallel()
			}
			// On one loop, whatever holds up the loop holds up the bystander.
			b := startBroker(t, slices.Concat([]string{"--loops", "1"}, smallLimits, scenario.flags)...)
			b.watchMemoryUpTo(cmp.Or(scenario.bound, memoryBound))
			s := siege{b, b.connect(), max(crowd, 250)}
			finish := s.startBystander()
			scenario.play(s)
			s.welcomeNewcomer()
			finish()
		})
	}
}

// startBystander passes one message after another through a queue, until the result is called.
func (s siege) startBystander() (finish func()) {
	c := s.connect().unconfirmedSibling()
	q := c.queue()
	deliveries := c.consume(q).deliveries
	stop, done := make(chan struct{}), make(chan error, 1)
	var trips []time.Duration
	trip := func() error {
		began := time.Now()
		if err := c.Publish("", q, false, false, amqp.Publishing{Body: make([]byte, 256)}); err != nil {
			return err
		}
		select {
		case d := <-deliveries:
			trips = append(trips, time.Since(began))
			return d.Ack(false)
		case <-time.After(patience):
			return fmt.Errorf("message %d did not come", len(trips)+1)
		}
	}
	go func() {
		err := trip()
		for stopped := false; err == nil && !stopped; err = trip() {
			select {
			case <-stop:
				stopped = true
			case <-time.After(2 * time.Millisecond):
			}
		}
		done <- err
	}()
	return func() {
		close(stop)
		must(s.t, <-done)
		slices.Sort(trips)
		s.t.Logf("the bystander's %d round trips: p99 %v, worst %v", len(trips), trips[len(trips)*99/100], trips[len(trips)-1])
	}
}

// welcomeNewcomer checks that a new client can declare, publish, commit and consume.
func (s siege) welcomeNewcomer() {
	var c *client
	eventually(s.t, func() (err error) {
		c, err = dial(s.t, s.uri, amqp.Config{})
		return err
	})
	c = c.sibling()
	q, large := c.durableQueue(), strings.Repeat("x", 300*kib)
	c.persist("", q, "small", large)
	tx := c.unconfirmedSibling()
	must(s.t, tx.Tx())
	must(s.t, tx.Publish("", q, false, false, amqp.Publishing{Body: []byte("committed")}))
	must(s.t, tx.TxCommit())
	must(s.t, c.consume(q).gets("small", large, "committed").Ack(true))
}

// openNarrow returns a connection for which the kernel buffers little of the broker's output.
func (s siege) openNarrow() *raw {
	dialer := net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) {
			must(s.t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 4*kib))
			must(s.t, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, kib))
		})
	}}
	socket, err := dialer.Dial("tcp", address(s.uri))
	must(s.t, err)
	s.t.Cleanup(func() { socket.Close() })
	r := &raw{t: s.t, uri: s.uri, socket: socket, in: bufio.NewReader(patientReader{socket}), frameMax: defaultFrameMax}
	r.write(slices.Concat([]byte(codec.ProtocolHeader), // all at once, which is much quicker for a crowd
		on(0, plainLogin(s.uri.Username, s.uri.Password), &defaultTuning, &codec.ConnectionOpen{VirtualHost: []byte("/")}),
		on(1, &codec.ChannelOpen{})))
	r.skipTo(codec.IDChannelOpenOk)
	return r
}

// skipTo reads methods up to and including one with that id.
func (r *raw) skipTo(id codec.MethodID) {
	for got := r.method().ID(); got != id; {
		got = r.method().ID()
	}
}

// offer writes to a connection that the broker may close meanwhile.
func (r *raw) offer(data []byte) bool {
	_ = r.socket.SetWriteDeadline(time.Now().Add(patience))
	_, err := r.socket.Write(data)
	return err == nil
}

func (s siege) awaitClosureFor(reason string) {
	eventually(s.t, func() error {
		for _, record := range s.logged("closing a connection") {
			if strings.Contains(fmt.Sprint(record["reason"]), reason) {
				return nil
			}
		}
		return fmt.Errorf("no connection has been closed for %q", reason)
	})
}

func (s siege) neverRead() {
	const size = 16 * kib
	q, consumers := s.c.queue(), s.crowd/5
	for range consumers {
		s.openNarrow().call(&codec.BasicConsume{Queue: []byte(q), NoAck: true})
	}
	openRaw(s.t, s.uri).stream(to(q), size).publish(consumers * mib / size)
	if left := s.c.inspect(q).Messages * size; left < consumers*mib/2 {
		s.t.Errorf("of 1 MiB for each consumer, only %d bytes have stayed in the queue", left/consumers)
	}
}

func (s siege) neverReadLargeBodies() {
	q := s.c.queue()
	for range 2 {
		s.openNarrow().call(&codec.BasicConsume{Queue: []byte(q), NoAck: true})
	}
	publisher := openRaw(s.t, s.uri).stream(to(q), 9*mib)
	publisher.publish(1)
	publisher.publish(1) // which must wait for the memory of the first
	s.awaitClosureFor("has taken less than")
}

func (s siege) neverAck() {
	const count, size = 120_000, 16
	q, r := s.c.queue(), openRaw(s.t, s.uri)
	openRaw(s.t, s.uri).stream(to(q), size).publish(count)
	r.call(&codec.BasicConsume{Queue: []byte(q)})
	// It has been held back when two round trips go by without a delivery.
	received := 0
	receive := func(atLeast int) {
		for quiet, began := 0, time.Now(); quiet < 2 || received < atLeast; quiet++ {
			if time.Since(began) > patience {
				s.t.Fatalf("it was sent only %d messages", received)
			}
			r.send(&codec.BasicQos{})
			for r.method().ID() == codec.IDBasicDeliver {
				r.content()
				received, quiet, began = received+1, 0, time.Now()
			}
		}
	}
	if receive(count / 4); received == count {
		s.t.Fatal("it was sent the whole backlog")
	}
	// Others go on meanwhile. An ack earns it more, and all that it holds goes back with it.
	must(s.t, s.c.get(q).Ack(false))
	acked := received - 2000
	r.send(&codec.BasicAck{DeliveryTag: uint64(acked), Multiple: true})
	receive(received + 1)
	must(s.t, r.socket.Close())
	s.c.awaitReady(q, count-acked-1)
}

// letGoAtOnce requeues, and then acks, all its deliveries with one frame each, and
// leaves with all its exclusive queues.
func (s siege) letGoAtOnce() {
	count, queues := s.crowd*s.crowd, s.crowd*s.crowd/10
	q, r := s.c.queue(), openRaw(s.t, s.uri)
	openRaw(s.t, s.uri).stream(to(q), 16).publish(count)
	for round, last := range []codec.Method{&codec.BasicNack{Multiple: true, Requeue: true}, &codec.BasicAck{Multiple: true}} {
		r.call(&codec.BasicConsume{Queue: []byte(q), ConsumerTag: []byte("c")})
		for range count {
			r.skipTo(codec.IDBasicDeliver)
			r.content()
		}
		r.call(&codec.BasicCancel{ConsumerTag: []byte("c")})
		r.send(last)
		r.send(&codec.QueueDeclare{Queue: []byte(q), Passive: true})
		equal(s.t, "ready messages", int(r.method().(*codec.QueueDeclareOk).MessageCount), count*(1-round))
	}
	var frames []byte
	for i := range queues {
		frames = (&codec.QueueDeclare{Queue: fmt.Append(nil, "own", i), Exclusive: true, NoWait: true}).Append(frames, 1)
	}
	r.write(frames)
	r.call(&codec.BasicQos{})
	must(s.t, r.socket.Close())
	for i := 0; i < queues; i += queues / 10 {
		eventually(s.t, func() error {
			_, err := s.c.sibling().QueueDeclare(fmt.Sprint("own", i), false, false, false, false, nil)
			return err
		})
	}
	equal(s.t, "messages that came back", s.c.inspect(q).Messages, 0)
}

func (s siege) announceHugeBodies() {
	for i := range max(s.crowd, 1000) {
		s.openNarrow().write(afterPublish(contentHeader(1, uint64(128*mib>>(i%8))), frame(codec.FrameBody, 1, []byte("x"))))
	}
}

func (s siege) leaveFramesUnfinished() {
	unfinished := afterPublish(contentHeader(1, 1, make([]byte, 120*kib)...)[:120*kib])
	for range s.crowd {
		s.openNarrow().offer(unfinished)
	}
	s.awaitClosureFor("memory is short")
}

// onManyChannels sends frames on each of many channels of a few connections.
func (s siege) onManyChannels(frames func(channel uint16) []byte) {
	for range s.crowd / 250 {
		r := openRaw(s.t, s.uri)
		for channel := uint16(2); channel < 800 && r.offer(append(on(channel, &codec.ChannelOpen{}), frames(channel)...)); {
			channel++
		}
	}
	s.awaitClosureFor("memory is short")
}

func (s siege) leaveBodiesUnfinished() {
	part := make([]byte, 60*kib)
	s.onManyChannels(func(channel uint16) []byte {
		return slices.Concat(on(channel, to("")), contentHeader(channel, 64*kib), frame(codec.FrameBody, channel, part))
	})
}

func (s siege) leaveTransactionsOpen() {
	q, body := s.c.queue(), make([]byte, 60*kib)
	s.onManyChannels(func(channel uint16) []byte {
		return slices.Concat(on(channel, &codec.TxSelect{}, to(q)), contentHeader(channel, 60*kib), frame(codec.FrameBody, channel, body))
	})
}

func (s siege) neverFinishTheHandshake() {
	greeting := append([]byte(codec.ProtocolHeader), frame(codec.FrameMethod, 0, make([]byte, 32*kib))...)
	for i := range s.crowd {
		_, _ = dialSocket(s.t, s.uri).Write(greeting[:[]int{0, 3, 8, len(greeting) - 1}[i%4]]) // the broker may have had enough
	}
}

func (s siege) useUpDescriptors() {
	const size, count = 4 * kib, 4096
	q, worker := s.c.durableQueue(), openRaw(s.t, s.uri)
	must(s.t, unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 256, Max: 256}, nil))
	for range 300 {
		dialSocket(s.t, s.uri)
	}
	eventually(s.t, func() error {
		if !slices.ContainsFunc(s.lines(), func(line string) bool { return strings.Contains(line, "limit on open files") }) {
			return errors.New("nobody has been refused")
		}
		return nil
	})
	// That is more than a queue keeps in memory, so storage must open files.
	worker.stream(to(q), size).publish(count)
	worker.drain(q, size).consume(count)
}

func (s siege) churn() {
	for i := range s.crowd / 4 {
		r := s.openNarrow()
		for channel := range uint16(20) {
			r.write(on(2+channel, &codec.ChannelOpen{}, &codec.QueueDeclare{Exclusive: channel%2 == 0, AutoDelete: true, Durable: channel == 1},
				&codec.QueueBind{Exchange: []byte("amq.topic"), RoutingKey: fmt.Appendf(nil, "a.%d.#", i)}, &codec.BasicConsume{}, &codec.ChannelClose{}))
		}
		r.send(&codec.BasicQos{})
		r.skipTo(codec.IDBasicQosOk)
		must(s.t, r.socket.Close())
	}
}

// untilRefused repeats a request, which gets no answer otherwise, and returns the refusal.
func (s siege) untilRefused(times int, request func(i int) codec.Method) closure {
	r := openRaw(s.t, s.uri)
	var frames []byte
	for i := range times {
		frames = request(i).Append(frames, 1)
	}
	r.offer(frames)
	return r.closure()
}

func (s siege) hoardObjects() {
	q, bulky := s.c.queue(), codec.Table{}.AppendString("note", strings.Repeat("n", 100*kib))
	got := s.untilRefused(300, func(i int) codec.Method {
		return &codec.QueueDeclare{Queue: fmt.Append(nil, "bulky", i), Arguments: bulky, NoWait: true}
	})
	contains(s.t, "refusal", got.text, "PRECONDITION_FAILED - no memory for another queue")
	got = s.untilRefused(20_000, func(int) codec.Method { return &codec.BasicConsume{Queue: []byte(q), NoWait: true} })
	contains(s.t, "refusal", got.text, "RESOURCE_ERROR - no memory for another consumer")
}

func (s siege) bindWithHashes() {
	q, x := s.c.queue(), s.c.exchange("topic")
	for i := range 100 {
		s.c.bind(q, x, strings.Repeat("#.a.", i/2)+strings.Repeat("#.", 25-i%2)+"b")
	}
	keys := strings.Repeat("a.", 126)
	s.c.publish(x, keys+"c", numbers(s.crowd)...)
	s.c.publish(x, keys+"b", "matches")
	s.c.holds(q, "matches")
}

// nested returns a table that is so many deep.
func nested(depth int) codec.Table {
	var t bytes.Buffer
	for left := depth - 1; left > 0; left-- {
		size := (left - 1) * 6
		t.Write([]byte{0, 'F', 0, byte(size >> 16), byte(size >> 8), byte(size)})
	}
	return append(codec.Table{}, t.Bytes()...)
}

func (s siege) nestTables() {
	q, r := s.c.queue(), openRaw(s.t, s.uri)
	for range s.crowd {
		r.publish(to(q), (&codec.PropertyValues{Headers: nested(100)}).Append(nil), nil)
	}
	s.c.awaitReady(q, s.crowd)
	for range s.crowd / 10 {
		got := s.untilRefused(1, func(int) codec.Method { return &codec.QueueDeclare{Arguments: nested(20_000)} })
		equal(s.t, "code of "+got.text, got.code, codec.SyntaxError)
	}
}
