package server

import (
	"reflect"
	"strings"

	"github.com/panjf2000/gnet/v2"
)

// pollerDescriptor reads a loop's epoll or kqueue descriptor. gnet has no way to
// pause a connection, and does not export this; go.mod pins the version.
func pollerDescriptor(events gnet.EventLoop) int {
	return int(reflect.ValueOf(events).Elem().FieldByName("poller").Elem().FieldByName("fd").Int())
}

// readBuffer finds the slice that a loop reads into, whose length gnet offers no way to change.
func readBuffer(events gnet.EventLoop) *[]byte {
	field := reflect.ValueOf(events).Elem().FieldByName("buffer")
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*[]byte)
}

// module starts the names of this program's functions on a stack. Reflection is the
// one way for a package to learn its own path.
var module = strings.TrimSuffix(reflect.TypeFor[Conn]().PkgPath(), "server")
