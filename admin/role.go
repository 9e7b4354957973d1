package admin

import (
	"slices"

	"github.com/leveretmq/leveret/broker"
)

// A role says who may use a route.
type role struct {
	tags    []string // of which a user needs one
	refusal string
	// everywhere, if it is set, has the tags that spare a user from needing
	// permissions in the virtual host that the path names.
	everywhere []string
	// public routes need no login, and get no broker.
	public bool
}

const (
	refusedVHost  = "User not authorised to access virtual host"
	refusedObject = "User not authorised to access object"
)

// The roles, as RabbitMQ has them.
var (
	anybody       = role{public: true}
	manager       = role{tags: []string{"management", "policymaker", "monitoring", broker.AdministratorTag}, refusal: "Not management user"}
	monitor       = role{tags: []string{"monitoring", broker.AdministratorTag}, refusal: "Not monitor user"}
	administrator = role{tags: []string{broker.AdministratorTag}, refusal: "Not administrator user"}
	// A member has permissions in the virtual host, and an observer may monitor it instead.
	member      = role{tags: manager.tags, refusal: refusedVHost, everywhere: administrator.tags}
	observer    = role{tags: manager.tags, refusal: refusedVHost, everywhere: monitor.tags}
	policymaker = role{tags: []string{"policymaker", broker.AdministratorTag}, refusal: refusedObject, everywhere: administrator.tags}
)

func hasAny(user broker.User, tags []string) bool {
	return slices.ContainsFunc(user.Tags(), func(tag string) bool { return slices.Contains(tags, tag) })
}

func (ro role) includes(user broker.User) bool { return hasAny(user, ro.tags) }

// check leaves a virtual host that does not exist to the handler.
func (ro role) check(r *request) error {
	if !ro.includes(r.caller) {
		return notAuthorised(ro.refusal)
	}
	if r.vhost == "" || ro.everywhere == nil || hasAny(r.caller, ro.everywhere) {
		return nil
	}
	if r.checkVHost() == nil && len(r.broker.Permissions(r.caller.Name(), r.vhost)) == 0 {
		return notAuthorised(ro.refusal)
	}
	return nil
}

// vhostsOf returns a test for the virtual hosts that a list may show: all to a
// caller in the given role, and to any other those where it has permissions.
func (r *request) vhostsOf(seesAll role) func(vhost string) bool {
	if seesAll.includes(r.caller) {
		return func(string) bool { return true }
	}
	own := make(map[string]bool)
	for _, p := range r.broker.Permissions(r.caller.Name(), "") {
		own[p.VHost] = true
	}
	return func(vhost string) bool { return own[vhost] }
}

// visibleOf returns the items in virtual hosts where the caller may look at queues
// and exchanges. It leaves their slice as it is.
func visibleOf[T any](r *request, items []T, vhostOf func(T) string) []T {
	if administrator.includes(r.caller) {
		return items
	}
	visible := r.vhostsOf(administrator)
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !visible(vhostOf(item)) })
}
