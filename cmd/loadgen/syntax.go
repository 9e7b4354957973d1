package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/loadgen"
)

// flagSyntax reads a campaign's settings as the flags of the same names.
type flagSyntax struct{}

func parseSettings(preset string, settings map[string]string) (f flags, err error) {
	var args []string
	parser := newParser(&f, io.Discard)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if key == "help" || !slices.ContainsFunc(parser.Model.Flags, func(flag *kong.Flag) bool { return flag.Name == key }) {
			return f, fmt.Errorf("unknown setting %q: the settings are the workload's flags in loadgen run --help", key)
		}
		args = append(args, "--"+key+"="+settings[key])
	}
	_, err = parser.Parse(append(args, "--", preset))
	return f, err
}

func (flagSyntax) Check(key, value string) error {
	_, err := parseSettings("small", map[string]string{key: value})
	return undashed(err)
}

func (flagSyntax) Build(preset string, settings map[string]string) (loadgen.Workload, error) {
	f, err := parseSettings(preset, settings)
	if err != nil {
		return loadgen.Workload{}, undashed(err)
	}
	w, err := f.workload()
	return w, undashed(err)
}

// undashed has an error name flags as the file does.
func undashed(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(strings.ReplaceAll(err.Error(), " --", " "), "--"))
}
