package migrate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/leveretmq/leveret/internal/management"
)

// fitRabbitMQ drops what RabbitMQ would refuse half-way through an import, or
// accept and then be unable to use.
func (m *migration) fitRabbitMQ(ctx context.Context, d definitions) error {
	m.dropUnknownExchanges(d)
	if !strings.HasPrefix(m.target.overview.Version, "3.") {
		m.dropMirroring(d)
	}
	return m.dropUnreadableUsers(ctx, d)
}

func (m *migration) dropUnreadableUsers(ctx context.Context, d definitions) error {
	unreadable, absent := map[string]bool{}, map[string]bool{}
	for _, user := range d["users"] {
		name, algorithm := user.Text("name"), user.Text("hashing_algorithm")
		if algorithm == "" || strings.HasPrefix(algorithm, "rabbit_password_hashing_") {
			continue
		}
		unreadable[name] = true
		switch err := m.target.API.Get(ctx, management.Path("users", name), nil); {
		case err == nil:
			m.report.notef("user %q keeps the password and tags that it has at the target, which cannot read its hash", name)
		case management.Status(err) == http.StatusNotFound:
			absent[name] = true
			m.report.leavef("user %q and its permissions: the target cannot read its hash; add the user there, and run this again", name)
		default:
			return fmt.Errorf("target: %w", err)
		}
	}
	d.drop(func(list string, o management.Object) bool {
		return list == "users" && unreadable[o.Text("name")] || absent[o.Text("user")]
	})
	return nil
}

func (m *migration) dropUnknownExchanges(d definitions) {
	known, unknown := map[string]bool{}, map[exchangeID]bool{}
	for _, kind := range m.target.overview.ExchangeTypes {
		known[kind.Name] = true
	}
	for _, e := range d["exchanges"] {
		if id := (exchangeID{e.Text("vhost"), e.Text("name")}); !known[e.Text("type")] {
			unknown[id] = true
			m.report.leavef("exchange %q in virtual host %q, and its bindings: the target has no type %q", id.name, id.vhost, e.Text("type"))
		}
	}
	d.dropExchanges(func(id exchangeID) bool { return unknown[id] })
}

// dropMirroring removes the ha-* keys of policies, which RabbitMQ 4 refuses.
func (m *migration) dropMirroring(d definitions) {
	d.drop(func(list string, o management.Object) bool {
		var keys map[string]any
		if list == "policies" {
			keys, _ = o["definition"].(map[string]any)
		} else if o.Text("component") == "operator_policy" {
			keys, _ = o.Field("value.definition").(map[string]any)
		}
		before := len(keys)
		if maps.DeleteFunc(keys, func(key string, _ any) bool { return strings.HasPrefix(key, "ha-") }); len(keys) == before {
			return false
		}
		if len(keys) > 0 {
			m.report.notef("policy %q in virtual host %q goes without its ha-* keys, which the target refuses", o.Text("name"), o.Text("vhost"))
			return false
		}
		// Without it, a policy of lower priority can come to apply.
		m.report.leavef("policy %q in virtual host %q: it has only ha-* keys, which the target refuses", o.Text("name"), o.Text("vhost"))
		return true
	})
}
