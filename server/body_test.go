package server_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

func inFramesOf(size int) func(frames, body []byte) []byte {
	return func(frames, body []byte) []byte {
		frames = append(frames, on(1, &codec.BasicPublish{RoutingKey: []byte("q")})...)
		frames = codec.AppendContentHeader(frames, 1, uint64(len(body)), new(codec.PropertyValues).Append(nil))
		return codec.AppendBody(frames, 1, body, size-codec.FrameOverhead)
	}
}

func TestLargeBodiesArriveIntactHoweverTheyAreCut(t *testing.T) {
	const trials, readBytes, waitingBytes = 12, 256 << 10, 100 << 10
	var bodies [][]byte
	for i, size := range []int{200_000, 70_000, 3, 500_000, 140_000, 1} {
		bodies = append(bodies, make([]byte, size))
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(bodies[i])
	}
	for name, protocol := range map[string]struct {
		login   []byte
		publish func(frames, body []byte) []byte
	}{
		"AMQP":                 {handshake(), inFramesOf(frameMax)},
		"AMQP in small frames": {handshake(), inFramesOf(20 << 10)},
		"native": {
			wire.AppendRequest(nil, wire.Header{Type: wire.TypeOpen, Channel: 1, ID: 1},
				&wire.Open{VHost: []byte("/"), User: []byte("guest"), Password: []byte("guest")}),
			func(frames, body []byte) []byte {
				return wire.AppendPublish(frames, 1, 0, &wire.Message{Key: []byte("q"), Body: body})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startStack(t, nil)
			_, ch := s.connect(t)
			deliveries := consume(t, ch)
			ours, theirs := socketPair(t)
			defer ours.Close()
			must(t, ours.SetWriteBuffer(2*waitingBytes))
			must(t, ours.SetDeadline(time.Now().Add(patience)))
			conn, err := s.Attach(theirs)
			must(t, err)
			write := func(data []byte) {
				if _, err := ours.Write(data); err != nil {
					t.Error(err)
				}
			}
			write(protocol.publish(slices.Clip(protocol.login), []byte("logged in")))
			await(t, deliveries)

			var input []byte
			for _, body := range bodies {
				input = protocol.publish(input, body)
			}
			// One read takes the input from start to end, while more waits in the socket.
			random, start, end, waiting := rand.New(rand.NewPCG(1, 1)), 0, readBytes, waitingBytes
			for range trials {
				sent := min(end+waiting, len(input))
				s.onLoop(t, func() {
					conn.Feed(input[:start])
					write(input[end:sent])
					conn.Feed(input[start:end])
				})
				write(input[sent:])
				for i, body := range bodies {
					d := await(t, deliveries)
					if must(t, d.Ack(false)); !bytes.Equal(d.Body, body) {
						t.Fatalf("body %d is wrong after a read from %d to %d, with %d bytes waiting", i, start, end, waiting)
					}
				}
				start = random.IntN(len(input) - readBytes)
				end, waiting = start+1+random.IntN(readBytes), 1+random.IntN(waitingBytes)
			}
		})
	}
}
