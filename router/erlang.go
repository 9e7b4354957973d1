package router

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/leveretmq/leveret/codec"
)

// erlangText writes text as RabbitMQ's reply texts show it.
func erlangText(text string) string {
	if text == "" {
		return "<<>>"
	}
	return "<<" + strconv.Quote(text) + ">>"
}

// erlangValue writes a field value as RabbitMQ's reply texts show it. It leaves
// out what is inside a decimal, a table or an array.
func erlangValue(v codec.Value) string {
	if text, ok := v.Bytes(); ok {
		return erlangText(string(text))
	}
	if n, ok := v.Int(); ok {
		return fmt.Sprint(n)
	}
	if seconds, ok := v.Timestamp(); ok {
		return fmt.Sprint(seconds)
	}
	if b, ok := v.Bool(); ok {
		return fmt.Sprint(b)
	}
	if f, ok := v.Float(); ok {
		text := fmt.Sprint(f)
		if !strings.ContainsAny(text, ".eIN") {
			text += ".0"
		}
		return text
	}
	if v.Kind() == codec.KindVoid {
		return "undefined"
	}
	return "..."
}
