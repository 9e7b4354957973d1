package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	lines := bytes.Split(text, []byte("\n"))
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 }); i >= 0 {
		return nil, fmt.Errorf("%s:%d: this is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte order mark", path, i+1)
	}

	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("%s:%d: %w%s", path, line, err, syntaxHint(lines[min(line, len(lines))-1]))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	// go-toml gives positions only in errors, and to an empty struct every key
	// is one.
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&struct{}{})
	keys, ok := errors.AsType[*toml.StrictMissingError](err)
	if !ok {
		return nil, err
	}
	var entries []entry
	for _, e := range keys.Errors {
		line, _ := e.Position()
		entries = append(entries, entry{key: e.Key()[0], value: values[e.Key()[0]], line: line})
	}
	return entries, nil
}

// syntaxHint names the usual cause of an error in a line that was edited by hand.
func syntaxHint(line []byte) string {
	switch {
	case bytes.ContainsAny(line, "“”„‘’"):
		return `; TOML's quotes are " and ', not curly ones`
	case bytes.ContainsRune(line, '\u00a0'):
		return "; the line has a no-break space"
	case bytes.ContainsRune(line, '\\'):
		return `; a path with backslashes goes in single quotes`
	}
	return ""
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
