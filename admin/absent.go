package admin

// absentRoutes are about what RabbitMQ has and Leveret has not. Tools list these,
// and are told that there are none. A change is refused by name.
var absentRoutes = []route{
	{path: "extensions", who: manager, methods: methods{"GET": listNothing}},
	{path: "auth", who: manager, methods: methods{"GET": constant(dict{"oauth_enabled": false})}},
	{path: "feature-flags", who: manager, methods: methods{"GET": listNothing}},
	{path: "feature-flags/{flag}/enable", who: administrator, methods: methods{"PUT": refuse("enabling a feature flag")}},
	{path: "deprecated-features", who: manager, methods: methods{"GET": listNothing}},
	{path: "deprecated-features/used", who: manager, methods: methods{"GET": listNothing}},
	{path: "parameters", who: policymaker, methods: methods{"GET": listNothing}},
	{path: "parameters/{component}", who: policymaker, methods: methods{"GET": listNothing}},
	{path: "parameters/{component}/{vhost}", who: policymaker, methods: methods{"GET": listNothing}},
	{path: "parameters/{component}/{vhost}/{name}", who: policymaker, methods: methods{
		"GET": findNothing, "DELETE": findNothing, "PUT": refuse("a runtime parameter, such as a shovel or a federation upstream,"),
	}},
	{path: "global-parameters", who: policymaker, methods: methods{"GET": listNothing}},
	{path: "global-parameters/{name}", who: policymaker, methods: methods{
		"GET": findNothing, "DELETE": findNothing, "PUT": refuse("a global parameter"),
	}},
	{path: "shovels", who: monitor, methods: methods{"GET": listNothing}},
	{path: "shovels/{vhost}", who: monitor, methods: methods{"GET": listNothing}},
	{path: "federation-links", who: monitor, methods: methods{"GET": listNothing}},
	{path: "federation-links/{vhost}", who: monitor, methods: methods{"GET": listNothing}},
}

func constant(body any) func(*request) (reply, error) {
	return func(*request) (reply, error) { return found(body), nil }
}

func refuse(what string) func(*request) (reply, error) {
	return func(*request) (reply, error) { return reply{}, badRequest(what + " is not supported") }
}

func listNothing(r *request) (reply, error) { return found([]any{}), r.checkOwner() }

func findNothing(*request) (reply, error) { return reply{}, errNotFound }
