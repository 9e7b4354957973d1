package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/leveretmq/leveret/internal/tomlfile"
)

// configFlag names the file, and so cannot be set in it.
const configFlag = "config"

// An entry is one key of the file.
type entry struct {
	key   string
	value any
	line  int
}

// applyFile sets the targets that the TOML file at path names.
func applyFile(targets fields, path string) error {
	entries, err := readEntries(path)
	if err != nil {
		return err
	}
	targets = maps.Clone(targets)
	delete(targets, configFlag)
	lineOf := make(map[string]int)
	for _, e := range entries {
		flag := strings.ReplaceAll(e.key, "_", "-")
		field, known := targets[flag]
		_, isTable := e.value.(map[string]any)
		switch {
		case isTable:
			return fmt.Errorf("%s:%d: unknown table %q: settings go at the top level", path, e.line, e.key)
		case !known:
			return fmt.Errorf("%s:%d: unknown key %q%s", path, e.line, e.key, didYouMean(strings.ToLower(flag), targets))
		case lineOf[flag] != 0:
			return fmt.Errorf("%s:%d: %s is already set on line %d", path, e.line, e.key, lineOf[flag])
		}
		lineOf[flag] = e.line
		if err := setTOML(field, e.value); err != nil {
			return fmt.Errorf("%s:%d: %s: %w", path, e.line, e.key, err)
		}
	}
	return nil
}

// readEntries returns the file's top-level keys, in order.
func readEntries(path string) ([]entry, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration file: %w", err)
	}
	var values map[string]any
	if _, err := tomlfile.Decode(path, text, &values); err != nil {
		return nil, err
	}
	// go-toml gives positions only in errors, and to an empty struct every key
	// is one.
	keys, err := tomlfile.Decode(path, text, &struct{}{})
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, e := range keys {
		line, _ := e.Position()
		entries = append(entries, entry{key: e.Key()[0], value: values[e.Key()[0]], line: line})
	}
	return entries, nil
}

// setTOML sets a field of settings, if value is of a type that suits it.
func setTOML(field, value any) error {
	_, isString := value.(string)
	_, isInteger := value.(int64)
	_, isFloat := value.(float64)
	suits, want := isString, "a string in quotes"
	switch field := field.(type) {
	case *[]string:
		return setTOMLList(field, value)
	case *bool:
		_, suits = value.(bool)
		want = "true or false, without quotes"
	case *count:
		suits, want = isInteger, "an integer, without quotes"
	case *ratio:
		suits, want = isFloat || isInteger, "a number, without quotes"
	case *memoryBudget, *journalLimit, *diskFloor:
		suits, want = isString || isInteger, `a size such as "512MiB", or an integer of bytes`
	}
	if !suits {
		return errors.New("must be " + want)
	}
	return setText(field, fmt.Sprint(value))
}

// setTOMLList takes an array of strings, or one string.
func setTOMLList(list *[]string, value any) error {
	items, isArray := value.([]any)
	if !isArray {
		items = []any{value}
	}
	*list = nil
	for _, item := range items {
		s, ok := item.(string)
		if !ok {
			return errors.New(`must be an array of strings, such as ["a", "b"]`)
		}
		*list = append(*list, s)
	}
	return nil
}
