package broker

import (
	"testing"

	"github.com/leveretmq/leveret/codec"
)

func TestPolicyPatternMayStartWithANegativeLookahead(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		{`^(?!amq\.).*`, "amqp", "amq.gen"},
		{`^(?!amq\.|tmp)`, "a.tmp", "tmp1"},
		{`^(?!(a|b)\)[)]$)(a|c)`, "a))x", "a))"},
		{`^(?!.*\.dead$)jobs`, "jobs.live", "jobs.dead"},
		{`^(?!x)ab`, "ab", "cab"},
		{`^(?!a)b|c`, "", ""},
		{`^(?!a)*b`, "", ""},
		{`^(?!a)(?!b)`, "", ""},
		{`^(?!a`, "", ""},
	} {
		p, err := Policy{Name: "p", Pattern: c.pattern, Definition: codec.Table{}.AppendInt("expires", 1)}.compile()
		if (err != nil) != (c.matches == "") {
			t.Errorf("%s: got error %v", c.pattern, err)
		} else if err == nil && (!p.matches(c.matches, classicQueues) || p.matches(c.misses, classicQueues)) {
			t.Errorf("%s must match %q and not %q", c.pattern, c.matches, c.misses)
		}
	}
}
