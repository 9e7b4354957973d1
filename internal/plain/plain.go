// Package plain makes text from users and servers safe to show.
package plain

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text writes as escapes whatever a terminal would act on and not show:
// control characters, changes of direction, and bytes that are not UTF-8.
func Text(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

var urlPassword = regexp.MustCompile(`(://[^\s:/]*):\S*@`)

// Error returns an error as one printable line, even if it joins several. It
// hides the password of any URL, which the parser quotes if it is misplaced.
func Error(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return Text(urlPassword.ReplaceAllString(strings.ReplaceAll(err.Error(), "\n", "; "), "$1:***@"))
}
