package leveret

import "github.com/leveretmq/leveret/internal/version"

// Version is the version of this module that the program was built with, or
// "devel" if the build recorded none.
func Version() string { return version.String() }
