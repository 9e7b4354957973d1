package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/loadgen/report"
)

// outputs say where results go.
type outputs struct {
	Format string   `enum:"table,markdown,json,benchstat,html,svg" default:"table" help:"What to print: ${enum}."`
	Output []string `short:"o" sep:"none" placeholder:"FILE" help:"Also write this file, in the format of its ending: .txt, .md, .json, .bench, .html or .svg. Repeatable."`
}

type format struct {
	name, ending string
	write        func(*report.Results, io.Writer) error
}

var formats = []format{
	{"table", ".txt", (*report.Results).WriteTables},
	{"markdown", ".md", (*report.Results).WriteMarkdown},
	{"json", ".json", (*report.Results).WriteJSON},
	{"benchstat", ".bench", (*report.Results).WriteBenchstat},
	{"html", ".html", (*report.Results).WriteHTML},
	{"svg", ".svg", (*report.Results).WriteSVG},
}

func formatOf(path string) int {
	return slices.IndexFunc(formats, func(f format) bool { return strings.EqualFold(f.ending, filepath.Ext(path)) })
}

// check finds a file that cannot be written before the measuring, not after.
func (o outputs) check() error {
	for _, path := range o.Output {
		if formatOf(path) < 0 {
			return fmt.Errorf("--output %s: the name must end in .txt, .md, .json, .bench, .html or .svg", path)
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			err = file.Close()
		} else if errors.Is(err, os.ErrNotExist) {
			err = unix.Access(filepath.Dir(path), unix.W_OK)
		}
		if err != nil {
			return fmt.Errorf("--output %s: %w", path, err)
		}
	}
	return nil
}

func (o outputs) save(results *report.Results) (errs error) {
	for _, path := range o.Output {
		var text bytes.Buffer
		err := formats[formatOf(path)].write(results, &text)
		if err == nil {
			err = os.WriteFile(path, text.Bytes(), 0o666)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// write saves first, since a closed pipe ends the process.
func (o outputs) write(results *report.Results, stdout io.Writer) error {
	err := o.save(results)
	chosen := formats[slices.IndexFunc(formats, func(f format) bool { return f.name == o.Format })]
	return errors.Join(err, chosen.write(results, stdout))
}
