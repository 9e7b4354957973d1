package admin

import "slices"

// routes are all the paths, apart from liveness and readiness. Each file lists its own.
var routes = compileRoutes(slices.Concat(
	userRoutes,
	consoleRoutes,
	backupRoutes,
	metricsRoutes,
	profileRoutes,
	vhostRoutes,
	permissionRoutes,
	overviewRoutes,
	nodeRoutes,
	checkRoutes,
	queueRoutes,
	exchangeRoutes,
	bindingRoutes,
	publishRoutes,
	getRoutes,
	connectionRoutes,
	channelRoutes,
	consumerRoutes,
	absentRoutes,
	policyRoutes,
	limitRoutes,
	definitionRoutes,
))
