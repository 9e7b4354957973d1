// Package tomlfile decodes TOML as people save it, with errors that name the file and the line.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode fills into from the contents of the file at path. It returns the keys
// for which into has no field, in order.
func Decode(path string, text []byte, into any) (unknown []toml.DecodeError, err error) {
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	lines := bytes.Split(text, []byte("\n"))
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 }); i >= 0 {
		return nil, fmt.Errorf("%s:%d: this is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte order mark", path, i+1)
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(into)
	if keys, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return keys.Errors, nil
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, fmt.Errorf("%s:%d: %w%s", path, line, err, syntaxHint(lines[min(line, len(lines))-1]))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return nil, nil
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
