package main

import (
	"testing"

	"github.com/leveretmq/leveret/internal/rig"
)

func TestTheCommandGetsTheURLsAndGivesTheExitCode(t *testing.T) {
	b := &rig.Broker{URL: "amqp://a", HTTPURL: "http://h"}
	for script, want := range map[string]int{
		`test "$E2E_AMQP_URL $E2E_HTTP_URL" = "amqp://a http://h"`: 0,
		`exit 7`:        7,
		`kill -TERM $$`: 143,
	} {
		if code, err := runCommand(t.Context(), []string{"sh", "-c", script}, b); code != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", script, code, err, want)
		}
	}
}
