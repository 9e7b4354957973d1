package e2e

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const pollInterval = 10 * time.Millisecond

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Fatalf("%s: %q does not contain %q", what, got, part)
	}
}

// refused checks that the broker answered with the reply code, and returns its text.
func refused(t *testing.T, err error, code int) string {
	t.Helper()
	var reply *amqp.Error
	if !errors.As(err, &reply) || reply == nil || reply.Code != code {
		t.Fatalf("got error %v, want reply code %d", err, code)
	}
	return reply.Reason
}

// receive returns the next value, and fails if none comes.
func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	var value T
	var open bool
	select {
	case value, open = <-from:
		if !open {
			t.Fatalf("closed while waiting for a %T", value)
		}
	case <-time.After(patience):
		t.Fatalf("timed out waiting for a %T", value)
	}
	return value
}

// eventually polls a state whose change the broker does not announce, until
// check returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out: %v", err)
		}
		time.Sleep(pollInterval)
	}
}
