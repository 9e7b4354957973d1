package operate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	// An edit of the commands is to void a cached result.
	_ "github.com/leveretmq/leveret/internal/cli"
)

// patience bounds the wait for one event. Only a failing test uses it up.
const patience = 3 * time.Minute

var (
	binaryPath string
	race       bool
)

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, "operate:", err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "leveret-operate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	info, _ := debug.ReadBuildInfo()
	race = slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	binaryPath = filepath.Join(dir, "leveret")
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-o", binaryPath, "../../cmd/leveret")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the binary: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// parallelWithoutRace starts a test in which the race detector has nothing new to
// look at. Under it, starting the binary and hashing a password are very slow.
func parallelWithoutRace(t *testing.T) {
	if race {
		t.Skip("runs without the race detector")
	}
	t.Parallel()
}

// A command is one run of the binary.
type command struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

// leveretCommand prepares a run whose only variables are env.
func leveretCommand(t *testing.T, env []string, args ...string) *command {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience) // clean-ups call it too
	t.Cleanup(cancel)
	c := &command{Cmd: exec.CommandContext(ctx, binaryPath, args...), t: t}
	c.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	return c
}

func (c *command) start() *command {
	c.t.Helper()
	must(c.t, c.Start())
	return c
}

// exits runs the command to its end, and returns all that it printed.
func (c *command) exits(code int) string {
	c.t.Helper()
	if c.Process == nil {
		c.start()
	}
	_ = c.Wait() // the code says it all
	output := c.stdout.String() + c.stderr.String()
	if got := c.ProcessState.ExitCode(); got != code || strings.Contains(output, "DATA RACE") {
		c.t.Fatalf("%q: exit code %d, want %d:\n%s", c.Args[1:], got, code, output)
	}
	return output
}

// says checks the exit code, and that the output has each of the parts.
func (c *command) says(code int, parts ...string) {
	c.t.Helper()
	contains(c.t, c.exits(code), parts...)
}

// objects runs a command that prints a list in JSON.
func (c *command) objects() (objects []map[string]any) {
	c.t.Helper()
	c.exits(0)
	must(c.t, json.Unmarshal(c.stdout.Bytes(), &objects))
	return objects
}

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

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in:\n%s", part, text)
		}
	}
}

// eventually polls a state whose change the broker does not announce.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
