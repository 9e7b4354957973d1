package differential

import (
	"fmt"
	"math/rand/v2"
)

// randomSteps is how many choices a script makes between setting up and draining.
const randomSteps = 200

// A step is one action on one channel.
type step struct {
	role role
	text string
	// moves says that the step can change a queue's length.
	moves bool
	run   action
}

// An action returns a description of the broker's reply.
type action func(*player, *client) (string, error)

// A script is a list of steps, and the state that they are drawn from. It never
// depends on a broker's replies.
type script struct {
	steps []step
	// prefix starts every queue's and exchange's name, and names lists them all.
	prefix string
	names  []string

	rand *rand.Rand
	layout
	published int
}

func newScript(seed uint64, prefix string) *script {
	s := &script{prefix: prefix, rand: rand.New(rand.NewPCG(seed, 0))}
	s.drawLayout()
	s.setUp()

	var choices []func()
	for _, c := range []struct {
		weight int
		add    func()
	}{
		{32, s.publish}, {26, s.get}, {18, s.settle}, {6, s.endTransaction}, {2, s.recoverAll},
		{5, s.bind}, {2, s.unbind}, {1, s.purge}, {1, s.replaceQueue}, {1, s.replaceExchange},
		{2, s.redeclareExchange}, {3, s.tryQueueArguments}, {1, s.tryExchangeArguments},
	} {
		for range c.weight {
			choices = append(choices, c.add)
		}
	}
	for range randomSteps {
		pick(s, choices...)()
	}
	s.commit()
	for _, q := range s.allQueues() {
		s.drain(q)
	}
	return s
}

// add appends a step that leaves every message where it is.
func (s *script) add(run action, format string, args ...any) {
	s.steps = append(s.steps, step{role: declarer, text: fmt.Sprintf(format, args...), run: run})
}

// addMove appends a step after which the broker must settle.
func (s *script) addMove(r role, run action, format string, args ...any) {
	s.steps = append(s.steps, step{role: r, text: r.String() + ": " + fmt.Sprintf(format, args...), moves: true, run: run})
}

func (s *script) name(format string, args ...any) string {
	name := s.prefix + fmt.Sprintf(format, args...)
	s.names = append(s.names, name)
	return name
}

func (s *script) chance(percent int) bool { return s.rand.IntN(100) < percent }

func pick[T any](s *script, from ...T) T { return from[s.rand.IntN(len(from))] }

// integer returns n in a random width.
func (s *script) integer(n int8) any { return pick[any](s, n, int16(n), int32(n), int64(n)) }
