package codec

import (
	"errors"
	"strings"
	"testing"
)

// checkError fails unless err is an *Error with the code and a text that
// contains the given one.
func checkError(t *testing.T, err error, code ReplyCode, text string) {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Code != code || !strings.Contains(e.Text, text) {
		t.Errorf("error is %v, want %v with %q", err, code, text)
	}
}

func TestErrorReadsAsReplyText(t *testing.T) {
	for want, err := range map[string]*Error{
		"NOT_FOUND - no queue 'q'": {NotFound, "no queue 'q'"},
		"999 - odd":                {999, "odd"},
	} {
		if got := err.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
