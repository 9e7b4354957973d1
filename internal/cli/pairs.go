package cli

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/leveretmq/leveret/internal/management"
)

// A pair is NAME=VALUE. The value is JSON if it can be read as that, and
// otherwise a string.
type pair struct {
	name, text string
}

func (p *pair) UnmarshalText(text []byte) error {
	var ok bool
	if p.name, p.text, ok = strings.Cut(string(text), "="); !ok || p.name == "" {
		return errors.New("expected NAME=VALUE")
	}
	return nil
}

func (p pair) value() any {
	if json.Valid([]byte(p.text)) {
		return json.RawMessage(p.text)
	}
	return p.text
}

func object(pairs []pair) management.Object {
	o := management.Object{}
	for _, p := range pairs {
		o[p.name] = p.value()
	}
	return o
}

// arguments is the flag of whatever has AMQP arguments.
type arguments struct {
	Arguments []pair `name:"arg" short:"a" sep:"none" placeholder:"NAME=VALUE" help:"An argument. The value is JSON, or else a string. Repeatable."`
}
