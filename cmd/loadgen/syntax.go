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
type flagSyntax struct {
	parser *kong.Kong
	parsed *flags
}

func newFlagSyntax() flagSyntax {
	parsed := &flags{}
	return flagSyntax{newParser(parsed, io.Discard), parsed}
}

func (s flagSyntax) parse(preset string, settings map[string]string) (flags, error) {
	for _, flag := range s.parser.Model.Flags {
		flag.Set = false // Kong clears the last parse's values, but not this.
	}
	var args []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if key == "help" || !slices.ContainsFunc(s.parser.Model.Flags, func(flag *kong.Flag) bool { return flag.Name == key }) {
			return flags{}, fmt.Errorf("unknown setting %q: the settings are the workload's flags in `loadgen run -h`, without the leading dashes", key)
		}
		args = append(args, "--"+key+"="+settings[key])
	}
	_, err := s.parser.Parse(append(args, "--", preset))
	return *s.parsed, err
}

func (s flagSyntax) Check(key, value string) error {
	_, err := s.parse("small", map[string]string{key: value})
	return undashed(err)
}

func (s flagSyntax) Build(preset string, settings map[string]string) (loadgen.Workload, error) {
	f, err := s.parse(preset, settings)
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
