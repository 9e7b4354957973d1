package admin

import (
	"slices"

	"github.com/leveretmq/leveret/broker"
)

var limitRoutes = []route{
	{path: "vhost-limits", who: observer, methods: methods{"GET": listVHostLimits}},
	{path: "vhost-limits/{vhost}", who: observer, methods: methods{"GET": listVHostLimits}},
	{path: "vhost-limits/{vhost}/{name}", who: administrator, methods: methods{"PUT": putVHostLimit, "DELETE": deleteVHostLimit}},
	{path: "user-limits", who: manager, methods: methods{"GET": listUserLimits}},
	{path: "user-limits/{user}", who: manager, methods: methods{"GET": listUserLimits}},
	{path: "user-limits/{user}/{name}", who: administrator, methods: methods{"PUT": putUserLimit, "DELETE": deleteUserLimit}},
}

type limitsJSON struct {
	VHost string        `json:"vhost,omitempty"`
	User  string        `json:"user,omitempty"`
	Value broker.Limits `json:"value"`
}

func listVHostLimits(r *request) (reply, error) {
	visible := r.vhostsOf(monitor)
	list := slices.DeleteFunc(r.broker.VHostLimits(r.vhost), func(l broker.VHostLimits) bool { return !visible(l.VHost) })
	return listOf(list, func(l broker.VHostLimits) limitsJSON { return limitsJSON{VHost: l.VHost, Value: l.Limits} }), r.checkVHost()
}

// listUserLimits shows a user who may not monitor only its own.
func listUserLimits(r *request) (reply, error) {
	hidden := func(name string) bool { return name != r.caller.Name() && !monitor.includes(r.caller) }
	var users []broker.UserSpec
	if r.user == "" {
		users = r.broker.Users()
	} else if hidden(r.user) {
		return reply{}, notAuthorised(refusedObject)
	} else if u, err := r.broker.FindUser(r.user); err != nil {
		return reply{}, err
	} else {
		users = append(users, u)
	}
	users = slices.DeleteFunc(users, func(u broker.UserSpec) bool { return len(u.Limits) == 0 || hidden(u.Name) })
	return listOf(users, func(u broker.UserSpec) limitsJSON { return limitsJSON{User: u.Name, Value: u.Limits} }), nil
}

// limit reads the one that the path names from the body.
func (r *request) limit() (broker.Limits, error) {
	var body struct {
		Value int64 `json:"value"`
	}
	err := r.decodeWith(&body, "value")
	return broker.Limits{r.names["name"]: body.Value}, err
}

func putVHostLimit(r *request) (reply, error) {
	limit, err := r.limit()
	if err != nil {
		return reply{}, err
	}
	return noContent, explainParameter(r.broker.PutVHostLimits(r.vhost, limit))
}

func putUserLimit(r *request) (reply, error) {
	limit, err := r.limit()
	if err != nil {
		return reply{}, err
	}
	if err = r.broker.PutUserLimits(r.user, limit); kindOf(err) == broker.NotFound {
		err = badRequest(err.Error())
	}
	return noContent, err
}

func deleteVHostLimit(r *request) (reply, error) {
	return noContent, r.broker.DeleteVHostLimit(r.vhost, r.names["name"])
}

func deleteUserLimit(r *request) (reply, error) {
	return noContent, r.broker.DeleteUserLimit(r.user, r.names["name"])
}
