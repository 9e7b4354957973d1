package broker

import (
	"regexp"
	"strings"
	"testing"
)

// guardedSession returns a session that has nothing but the rules' rights.
func guardedSession(t testing.TB, rules ...rule) *Session {
	t.Helper()
	var a access
	u := &account{name: "a.b", rights: make(map[string]*rights)}
	s := &Session{vhost: &vhost{name: "v"}, user: User{name: u.name, account: u}}
	u.sessions = map[*Session]struct{}{s: {}}
	var r rights
	for _, p := range rules {
		add, err := p.compile()
		if err == nil {
			err = add(&r)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	a.setRights(u, "v", r)
	return s
}

func FuzzPatternAgreesWithRegexp(f *testing.F) {
	for _, text := range []string{".*", "^.*", "^ab", "^ab.*", `^a\.b.*`, "^ab*", "^ab$", "ab", "(?i)^ab", "(?m)^ab", "^a|b", "^ab.+"} {
		for _, name := range []string{"", "a", "ab", "AB", "abc", "cab", "a.b", "c\nab"} {
			f.Add(text, name)
		}
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		if p, err := compilePattern("read", text); err == nil && text != "" && p.except == nil {
			if got := p.matches([]byte(name)); got != regexp.MustCompile(text).MatchString(name) {
				t.Errorf("%q on %q: got %t", text, name, got)
			}
		}
	})
}

func TestPermissionMayStartWithANegativeLookahead(t *testing.T) {
	s := guardedSession(t, Permission{User: "u", VHost: "v", Write: `^(?!amq\.).*`})
	if s.authorizePublish([]byte("amqp")) != nil || s.authorizePublish([]byte("amq.topic")) == nil || s.authorizePublish(nil) == nil {
		t.Error("it must allow all but what starts with amq., as the default exchange does")
	}
}

func TestPatternIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		`a(?!b)`: "lookahead and lookbehind",
		"(?:" + strings.Repeat("a?", 100) + "){1000}": "repeats written out",
	} {
		if _, err := compilePattern("write", text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}

func TestExpandedNameIsNoPattern(t *testing.T) {
	s := guardedSession(t, TopicPermission{User: "a.b", VHost: "v", Exchange: "x", Write: "^{username}-{vhost}$"})
	if s.authorizeTopic(mayWrite, "x", []byte("a.b-v")) != nil || s.authorizeTopic(mayWrite, "x", []byte("axb-v")) == nil {
		t.Error("the user's name is not taken literally")
	}
}

var publishers = map[string][]rule{
	"unrestricted": {fullPermission("a.b", "v")},
	"prefix":       {Permission{Write: "^events"}, TopicPermission{Exchange: "events", Write: `^eu\..*`}},
	"expression":   {Permission{Write: "^(events|jobs)$"}, TopicPermission{Exchange: "events", Write: `^(eu|us)\.\w+$`}},
}

func publishCheck(t testing.TB, rules []rule) func() {
	s, exchange, key, id := guardedSession(t, rules...), []byte("events"), []byte("eu.orders"), []byte("a.b")
	return func() {
		if s.authorizePublish(exchange) != nil || s.authorizeTopic(mayWrite, "events", key) != nil || s.checkUserID(id) != nil {
			t.Fatal("refused")
		}
	}
}

func TestCheckingAPublishAllocatesNothing(t *testing.T) {
	for name, rules := range publishers {
		if allocs := testing.AllocsPerRun(1000, publishCheck(t, rules)); allocs != 0 {
			t.Errorf("%s: %v allocations", name, allocs)
		}
	}
}

func BenchmarkCheckPublish(b *testing.B) {
	for name, rules := range publishers {
		b.Run(name, func(b *testing.B) {
			for check := publishCheck(b, rules); b.Loop(); {
				check()
			}
		})
	}
}
