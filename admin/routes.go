package admin

import "slices"

// routes are all the paths, apart from liveness and readiness. Each file lists its own.
var routes = compileRoutes(slices.Concat(
	userRoutes,
	backupRoutes,
	vhostRoutes,
	permissionRoutes,
	policyRoutes,
	limitRoutes,
	definitionRoutes,
))
