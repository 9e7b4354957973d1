// Package campaign runs workloads on several brokers in turn, as a TOML file
// describes. [Load] checks the whole file and makes a [Plan], and only
// [Plan.Run] starts anything.
package campaign

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/leveretmq/leveret/internal/tomlfile"
	"github.com/leveretmq/leveret/loadgen/report"
)

// Limits of a campaign.
const (
	maxFileBytes = 1 << 20
	maxRepeats   = 100
	maxPoints    = 256  // of one workload's sweep
	maxCases     = 2000 // workloads and points, in all
	maxBrokers   = 16
)

const defaultRepeats = 3

//go:embed *.toml
var builtIn embed.FS

// A file is a campaign as it is written.
type file struct {
	Title   string
	Repeats *int
	Set     settings
	Brokers []broker `toml:"broker"`
	Groups  []group  `toml:"group"`
}

// A group becomes one table. Its first broker is the baseline.
type group struct {
	Name, Title string
	Brokers     []string
	Repeats     *int
	// Family adds each preset of that family that Workloads does not name.
	Family string
	// Fresh has the brokers started anew for each workload.
	Fresh     bool
	Set       settings
	Target    report.Target
	Workloads []workload `toml:"workload"`
}

type workload struct {
	Name, Preset string
	Set          settings
	Sweep        map[string][]any
	Target       *report.Target
	Search       *search
	Restart      *restart
}

type search struct {
	P99      duration
	MaxRate  int `toml:"max-rate"`
	MaxSteps int `toml:"max-steps"`
}

type restart struct {
	After duration
	By    string
}

// A duration stays text, as go-toml does not say where an UnmarshalText has failed.
type duration string

func (d duration) check(key string) error {
	if _, err := time.ParseDuration(string(d)); err != nil {
		return fmt.Errorf(`%s must be a time such as "500ms" or "2s", not %q`, key, d)
	}
	return nil
}

// value is zero if check fails.
func (d duration) value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}

// Text returns the built-in campaign of that name, or else the file at that path.
func Text(source string) ([]byte, error) {
	if text, err := builtIn.ReadFile(source + ".toml"); err == nil {
		return text, nil
	}
	f, err := os.Open(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no campaign %q: give a file, or quick, full or stress", source)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a campaign can have at most %d KiB", source, maxFileBytes>>10)
	}
	return text, err
}

func decode(source string, text []byte) (f file, err error) {
	unknown, err := tomlfile.Decode(source, text, &f)
	if len(unknown) > 0 {
		line, _ := unknown[0].Position()
		key := strings.Join(unknown[0].Key(), ".")
		if strings.HasPrefix(key, "group.workload.") {
			return f, fmt.Errorf("%s:%d: unknown key %q; a workload's settings go in its set = { … }", source, line, key)
		}
		return f, fmt.Errorf("%s:%d: unknown key %q", source, line, key)
	}
	return f, inTOMLTerms(err)
}

var wrongType = regexp.MustCompile(`toml: cannot decode TOML ([a-z -]+) into (?:struct field \S+ of type )?\*?([^;]+)`)

// inTOMLTerms rewords an error that names Go's types, which the file's author does not know.
func inTOMLTerms(err error) error {
	found := wrongType.FindStringSubmatch(fmt.Sprint(err))
	if found == nil {
		return err
	}
	want := "a table, as { key = value }"
	switch goType := found[2]; {
	case goType == "string" || goType == "campaign.duration":
		want = "a string in quotes"
	case goType == "int":
		want = "an integer"
	case goType == "float64":
		want = "a number"
	case goType == "bool":
		want = "true or false"
	case strings.HasPrefix(goType, "[]"):
		want = "a list in [ ]"
	}
	return errors.New(strings.Replace(err.Error(), found[0], "the "+found[1]+" here must be "+want, 1))
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,63}$`)

// checkName also adds the name to those taken.
func checkName(name string, taken *[]string) error {
	switch {
	case !validName.MatchString(name):
		return errors.New("name must be 1 to 64 letters, digits, dots, dashes and underscores")
	case len(*taken) > 0 && chosen(*taken, name):
		return errors.New("the name is used twice")
	}
	*taken = append(*taken, name)
	return nil
}

func checkRepeats(repeats *int) error {
	if repeats != nil && (*repeats < 1 || *repeats > maxRepeats) {
		return fmt.Errorf("repeats must be from 1 to %d, not %d", maxRepeats, *repeats)
	}
	return nil
}

func checkTarget(t report.Target) error {
	const most = 1e6
	for _, times := range []float64{t.Rate, t.CPU, t.P50, t.P99} {
		if inRange := times >= 0 && times <= most; !inRange {
			return fmt.Errorf("target must be from 0 to %.0f times the baseline, not %v", most, times)
		}
	}
	return nil
}

// within names the part of the file that an error is of.
func within(part, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", part, name, err)
}
