package leveret

import "runtime/debug"

const modulePath = "github.com/leveretmq/leveret"

// Version is the version of this module that the program was built with, or
// "devel" if the build recorded none.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
