package admin

import (
	"slices"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

var policyRoutes = slices.Concat(policyKind(false).routes("policies", policymaker), policyKind(true).routes("operator-policies", administrator))

// A policyKind is set for operator policies.
type policyKind bool

func (k policyKind) routes(path string, who role) []route {
	return []route{
		{path: path, who: member, methods: methods{"GET": k.list}},
		{path: path + "/{vhost}", who: member, methods: methods{"GET": k.list}},
		{path: path + "/{vhost}/{name}", who: who, methods: methods{"GET": k.get, "PUT": k.put, "DELETE": k.delete}},
	}
}

type policyJSON struct {
	VHost      string `json:"vhost"`
	Name       string `json:"name"`
	Pattern    string `json:"pattern"`
	ApplyTo    string `json:"apply-to"`
	Definition table  `json:"definition"`
	Priority   int64  `json:"priority"`
}

func policyForm(p broker.Policy) policyJSON {
	return policyJSON{p.VHost, p.Name, p.Pattern, p.ApplyTo, table(p.Definition), p.Priority}
}

func (k policyKind) list(r *request) (reply, error) {
	visible := r.vhostsOf(administrator)
	policies := slices.DeleteFunc(r.broker.Policies(r.vhost, bool(k)), func(p broker.Policy) bool { return !visible(p.VHost) })
	return listOf(policies, policyForm), r.checkVHost()
}

func (k policyKind) get(r *request) (reply, error) {
	p, err := r.broker.FindPolicy(r.vhost, r.names["name"], bool(k))
	return found(policyForm(p)), err
}

func (k policyKind) put(r *request) (reply, error) {
	var body policyJSON
	if err := r.decodeWith(&body, "pattern", "definition"); err != nil {
		return reply{}, err
	}
	created, err := r.broker.PutPolicy(broker.Policy{
		VHost: r.vhost, Name: r.names["name"], Operator: bool(k),
		Pattern: body.Pattern, ApplyTo: body.ApplyTo, Priority: body.Priority, Definition: codec.Table(body.Definition),
	})
	return stored(created), explainParameter(err)
}

// explainParameter words a refusal of what RabbitMQ keeps as a virtual host's parameter.
func explainParameter(err error) error {
	switch kindOf(err) {
	case broker.NotFound:
		return errNoVHost
	case broker.PreconditionFailed, broker.NotImplemented:
		return badRequest("Validation failed\n\n" + err.Error() + "\n")
	}
	return err
}

func (k policyKind) delete(r *request) (reply, error) {
	return noContent, r.broker.DeletePolicy(r.vhost, r.names["name"], bool(k))
}
