package admin

import "github.com/leveretmq/leveret/broker"

var permissionRoutes = []route{
	{path: "permissions", who: administrator, methods: methods{"GET": listPermissions}},
	{path: "users/{user}/permissions", who: administrator, methods: methods{"GET": listPermissions}},
	{path: "vhosts/{vhost}/permissions", who: administrator, methods: methods{"GET": listPermissions}},
	{path: "permissions/{vhost}/{user}", who: administrator, methods: permissionMethods},
	{path: "topic-permissions", who: administrator, methods: methods{"GET": listTopicPermissions}},
	{path: "users/{user}/topic-permissions", who: administrator, methods: methods{"GET": listTopicPermissions}},
	{path: "vhosts/{vhost}/topic-permissions", who: administrator, methods: methods{"GET": listTopicPermissions}},
	{path: "topic-permissions/{vhost}/{user}", who: administrator, methods: topicPermissionMethods},
	{path: "topic-permissions/{vhost}/{user}/{exchange}", who: administrator, methods: topicPermissionMethods},
}

var (
	permissionMethods      = methods{"GET": getPermission, "PUT": putPermission, "DELETE": deletePermission}
	topicPermissionMethods = methods{"GET": getTopicPermissions, "PUT": putTopicPermission, "DELETE": deleteTopicPermissions}
)

type permissionJSON struct {
	User      string `json:"user"`
	VHost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

type topicPermissionJSON struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

func permissionForm(p broker.Permission) permissionJSON { return permissionJSON(p) }

func topicPermissionForm(p broker.TopicPermission) topicPermissionJSON { return topicPermissionJSON(p) }

// granted answers a put, for which a missing object is a mistake in the request.
func granted(created bool, err error) (reply, error) {
	if kindOf(err) == broker.NotFound {
		err = badRequest("vhost_or_user_not_found")
	}
	return stored(created), err
}

func listPermissions(r *request) (reply, error) {
	return listOf(r.broker.Permissions(r.user, r.vhost), permissionForm), r.checkOwner()
}

func getPermission(r *request) (reply, error) {
	list := r.broker.Permissions(r.user, r.vhost)
	if len(list) == 0 {
		return reply{}, errNotFound
	}
	return found(permissionForm(list[0])), nil
}

func putPermission(r *request) (reply, error) {
	v, err := r.requireStrings("configure", "write", "read")
	if err != nil {
		return reply{}, err
	}
	return granted(r.broker.PutPermission(broker.Permission{User: r.user, VHost: r.vhost, Configure: v[0], Write: v[1], Read: v[2]}))
}

func deletePermission(r *request) (reply, error) {
	return noContent, r.broker.DeletePermission(r.user, r.vhost)
}

func listTopicPermissions(r *request) (reply, error) {
	return listOf(r.broker.TopicPermissions(r.user, r.vhost), topicPermissionForm), r.checkOwner()
}

// getTopicPermissions ignores an exchange in the path, as RabbitMQ does.
func getTopicPermissions(r *request) (reply, error) {
	list := r.broker.TopicPermissions(r.user, r.vhost)
	if len(list) == 0 {
		return reply{}, errNotFound
	}
	return listOf(list, topicPermissionForm), nil
}

func putTopicPermission(r *request) (reply, error) {
	v, err := r.requireStrings("exchange", "write", "read")
	if err != nil {
		return reply{}, err
	}
	return granted(r.broker.PutTopicPermission(broker.TopicPermission{User: r.user, VHost: r.vhost, Exchange: v[0], Write: v[1], Read: v[2]}))
}

// deleteTopicPermissions fails only if the user has none in the virtual host.
func deleteTopicPermissions(r *request) (reply, error) {
	err := r.broker.DeleteTopicPermissions(r.user, r.vhost, r.exchange)
	if kindOf(err) == broker.NotFound && len(r.broker.TopicPermissions(r.user, r.vhost)) > 0 {
		err = nil
	}
	return noContent, err
}
