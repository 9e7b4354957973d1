package differential

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// patience bounds the wait for a reply. Only a failing test uses it up.
	patience = 30 * time.Second
	// catchUp bounds the wait for the subject's queues to reach the reference's lengths.
	catchUp = 3 * time.Second
	// steadyCounts is how many equal counts in a row mean that a broker has settled.
	steadyCounts = 3
)

// A record is one step and what came of it, without the prefix of the names.
type record struct {
	step    string
	outcome outcome
}

type outcome struct{ reply, lengths string }

func (o outcome) String() string { return strings.TrimSpace(o.reply + " " + o.lengths) }

// A player runs one script on one broker.
type player struct {
	t       *testing.T
	script  *script
	pause   time.Duration
	clients [roles]*client
	// queues are those that exist now.
	queues map[string]bool
}

// play runs a seed's script under names of its own. Until it departs from the
// expected records, if there are any, it waits for the lengths that they hold.
func play(t *testing.T, seed uint64, url string, pause time.Duration, expected []record) []record {
	s := newScript(seed, "diff-"+rand.Text()[:10]+"-")
	p := &player{t: t, script: s, pause: pause, queues: map[string]bool{}}
	for r := range roles {
		p.clients[r] = &client{t: t, url: url, role: r}
	}
	defer p.cleanUp()
	p.declareBarrier()

	records := make([]record, len(s.steps))
	for i, step := range s.steps {
		r := record{step: p.strip(step.text)}
		r.outcome.reply = p.strip(p.clients[step.role].do(func(c *client) (string, error) { return step.run(p, c) }))
		if step.moves {
			r.outcome.lengths = p.settle()
		}
		if expected != nil {
			want := expected[i].outcome.lengths
			for start := time.Now(); r.outcome.lengths != want && time.Since(start) < catchUp; {
				r.outcome.lengths = p.settle()
			}
			if r != expected[i] {
				expected = nil
			}
		}
		records[i] = r
	}
	return records
}

func (p *player) strip(text string) string { return strings.ReplaceAll(text, p.script.prefix, "") }

func (p *player) barrier() string { return p.script.prefix + "barrier" }

func (p *player) declareBarrier() {
	if p.script.hasQuorum {
		_, err := p.clients[observer].open().QueueDeclare(p.barrier(), true, false, false, false, amqp.Table{queueType: "quorum"})
		must(p.t, err)
	}
}

// settle returns the queues' lengths once they have stopped changing.
func (p *player) settle() string {
	ch := p.clients[observer].open()
	if p.script.hasQuorum {
		// Quorum queues act on a command when their shared log is synced. A purge of
		// one more such queue returns after that, however slow the disk is.
		_, err := ch.QueuePurge(p.barrier(), false)
		must(p.t, err)
	}
	var last string
	for steady := 0; steady < steadyCounts; steady++ {
		time.Sleep(p.pause)
		if now := p.lengths(ch); now != last {
			last, steady = now, 0
		}
	}
	return last
}

func (p *player) lengths(ch *amqp.Channel) string {
	var lengths []string
	for _, name := range slices.Sorted(maps.Keys(p.queues)) {
		q, err := ch.QueueDeclarePassive(name, false, false, false, false, nil)
		must(p.t, err)
		lengths = append(lengths, fmt.Sprintf("%s=%d", p.strip(name), q.Messages))
	}
	return fmt.Sprint(lengths)
}

func (p *player) cleanUp() {
	for _, c := range p.clients {
		c.disconnect()
	}
	c := p.clients[observer]
	defer c.disconnect()
	for _, name := range append(p.script.names, p.barrier()) {
		_, err := c.open().QueueDelete(name, false, false, false)
		must(p.t, err)
		must(p.t, c.open().ExchangeDelete(name, false, false))
	}
}
