package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob("../../*_gen.go")
	if err != nil {
		t.Fatal(err)
	}
	if len(paths) != len(want) {
		t.Errorf("the codec has %d generated files, want %d", len(paths), len(want))
	}
	for _, path := range paths {
		got, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if name := filepath.Base(path); !bytes.Equal(got, want[name]) {
			t.Errorf("%s is out of date: run go generate ./codec", name)
		}
	}
}
