// Package version knows which version of this module a program was built with.
package version

import "runtime/debug"

const modulePath = "github.com/leveretmq/leveret"

// String is the version of this module that the program was built with, or
// "devel" if the build recorded none.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
