package server

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// ErrInternal is why a connection is closed after a panic.
var ErrInternal = errors.New("the broker has met a fault of its own while serving this connection; see its log")

// Shield runs code that serves the connection. If that panics, or faults on a
// mapped file, the connection is closed with ErrInternal and the caller goes on.
// A panic that may have left shared state half changed ends the process instead.
//
// A Handler's methods are called in this way. A protocol does the same in a
// broker.Sink, since the broker calls that in the middle of work for others.
func (c *Conn) Shield(serve func()) {
	returned := false
	defer func() {
		if !returned && confined() {
			c.loop.server.cfg.Logger.Error("closing a connection after a panic",
				"client", fmt.Sprint(c.remote), "panic", fmt.Sprint(recover()), "stack", string(debug.Stack()))
			c.expel(ErrInternal)
		}
	}()
	serve()
	returned = true
}

// maxStackFrames is more than the deepest table needs.
const maxStackFrames = 2048

// confined reports whether the panic that is under way can have touched only its
// own connection. It is called before the stack is unwound, and a lock is held only
// if a function on that stack took it. So nothing has to be tracked beforehand.
func confined() bool {
	callers := make([]uintptr, maxStackFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if name, ours := strings.CutPrefix(frame.Function, module); name == "server.(*Conn).Shield" {
			return true
		} else if ours && !harmless(name) {
			return false
		}
	}
	return false
}

// harmlessInBroker are the functions of the broker that parse a client's message.
// Any other may hold a lock, so new code is safe by default. A test checks that
// neither these nor the packages below take one.
var harmlessInBroker = []string{
	"(*Channel).Publish", "(*Channel).interpret", "(*Channel).giveBack", "(*Channel).addressReply", "(*Loop).pack",
	"(*draft).readCopies", "(*draft).edit", "(*draft).note", "(*envelope).appendTo", "(*envelope).appendRest",
	"(*IDChannel).PublishWithID", "(*Handover).Identify", "(*receiptList).add", "(*Speller).Spell", "(*Speller).rewrite", "readUUID",
	"OpenEnvelope", "cutHead", "notesOf", "idOf", "parseExpiration", "without",
}

func harmless(function string) bool {
	if name, ok := strings.CutPrefix(function, "broker."); ok {
		name, _, _ = strings.Cut(name, "-range") // the body of a loop over a function
		return slices.Contains(harmlessInBroker, name)
	}
	locks := strings.Contains(function, "writeWatcher") || strings.Contains(function, "installDoorbell") ||
		strings.Contains(function, "startClient")
	return strings.HasPrefix(function, "codec") || strings.HasPrefix(function, "server") && !locks
}

// expel stops reading at once, and has the handler close the connection with an
// error at the end of the batch. It may be called from anywhere on the loop.
func (c *Conn) expel(cause error) {
	if c.finished {
		c.abort(cause)
	} else {
		c.Finish()
		c.expelled = cause
	}
}

// sayExpelled lets the handler tell the client why, and frees the input.
func (c *Conn) sayExpelled() {
	cause := c.expelled
	c.expelled = nil
	c.Shield(func() { c.handler.Fail(cause) })
	if c.dropCarry(); c.full {
		c.abort(cause)
	}
	c.updatePlug()
	c.account()
}
