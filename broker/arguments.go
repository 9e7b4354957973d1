package broker

import (
	"fmt"
	"math"

	"github.com/leveretmq/leveret/codec"
)

// maxMilliseconds, ten years, bounds every TTL and expiry, as in RabbitMQ.
const maxMilliseconds = 315_360_000_000

// A check says what is wrong with an argument's value, in RabbitMQ's words, or nothing.
type check func(codec.Value) string

func typeName(v codec.Value) string { return v.Kind().String() }

func ofKind(kind codec.Kind) check {
	return func(v codec.Value) string {
		if v.Kind() != kind {
			return fmt.Sprintf("{unacceptable_type,%s}", typeName(v))
		}
		return ""
	}
}

func integer(inRange func(int64) string) check {
	return func(v codec.Value) string {
		n, ok := v.Int()
		if !ok {
			return fmt.Sprintf(`"expected integer, got %s"`, typeName(v))
		}
		return inRange(n)
	}
}

func anyNumber(int64) string { return "" }

func upTo(limit int64, excess string) func(int64) string {
	return func(n int64) string {
		if n < 0 {
			return fmt.Sprintf("{value_negative,%d}", n)
		} else if n > limit {
			return fmt.Sprintf("{%s,%d}", excess, n)
		}
		return ""
	}
}

var milliseconds = upTo(maxMilliseconds, "value_too_large")

func checkArgument(arguments codec.Table, name string, object objectName, valid check) error {
	if v, ok := arguments.Get(name); ok {
		if why := valid(v); why != "" {
			return invalidArgument(name, object, why)
		}
	}
	return nil
}

func invalidArgument(name string, object objectName, why string) error {
	return errorf(PreconditionFailed, "invalid arg '%s' for %s: %s", name, object, why)
}

// checkExchangeArgument checks an argument that names an exchange, and that the
// session may pass the object's messages on to that.
func (s *Session) checkExchangeArgument(arguments codec.Table, name string, object objectName) error {
	v, ok := arguments.Get(name)
	if !ok {
		return nil
	}
	if v.Kind() != codec.KindString {
		return errorf(PreconditionFailed, "invalid type '%s' for arg '%s' in %s", typeName(v), name, object)
	}
	if err := s.authorize(mayRead, object); err != nil {
		return err
	}
	return s.authorize(mayWrite, s.vhost.exchangeName(show(v)))
}

// compareArguments checks that a redeclare repeats the named arguments.
func compareArguments(object fmt.Stringer, received, current codec.Table, names ...string) error {
	describe := func(v codec.Value, present bool) string {
		if !present {
			return "none"
		}
		return fmt.Sprintf("the value '%s' of type '%s'", show(v), typeName(v))
	}
	for _, name := range names {
		r, hasR := received.Get(name)
		c, hasC := current.Get(name)
		if hasR != hasC {
			return errorf(PreconditionFailed, "inequivalent arg '%s' for %s: received %s but current is %s",
				name, object, describe(r, hasR), describe(c, hasC))
		} else if hasR && !r.Equal(c) {
			return inequivalent(name, object, show(r), show(c))
		}
	}
	return nil
}

func show(v codec.Value) string {
	if text, ok := v.Bytes(); ok {
		return string(text)
	} else if n, ok := v.Int(); ok {
		return fmt.Sprint(n)
	} else if b, ok := v.Bool(); ok {
		return fmt.Sprint(b)
	} else if f, ok := v.Float(); ok {
		if f == math.Trunc(f) {
			return fmt.Sprintf("%.1f", f)
		}
		return fmt.Sprint(f)
	} else if v.Kind() == codec.KindVoid {
		return "undefined"
	}
	return typeName(v)
}

// none stands for a number that has not been set.
const none = -1

func intArgument(arguments codec.Table, name string) int64 {
	v, _ := arguments.Get(name)
	if n, ok := v.Int(); ok {
		return n
	}
	return none
}

// textArgument returns nil if the argument is not there, or is not text.
func textArgument(arguments codec.Table, name string) []byte {
	v, _ := arguments.Get(name)
	text, _ := v.Bytes()
	return text
}

// without appends a table's entries to dst, apart from those with the given names.
func without(dst, t codec.Table, names ...string) codec.Table {
entries:
	for name, v := range t.All() {
		for _, dropped := range names {
			if string(name) == dropped {
				continue entries
			}
		}
		dst = dst.AppendValue(string(name), v)
	}
	return dst
}
