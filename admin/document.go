package admin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file of definitions. The second bounds the memory that one of the
// first size can ask for, and is twice what real entries would reach.
const (
	maxDefinitionsBytes   = 64 << 20
	maxDefinitionsObjects = 2_000_000
)

// A document is JSON that a person may have edited, so an error in it gets a line
// and a cause. It is read with the successor of encoding/json, which has positions
// for all errors, and refuses the repeated keys and broken text that the other takes.
type document []byte

func readDocument(file io.Reader) (document, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxDefinitionsBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxDefinitionsBytes:
		return nil, fmt.Errorf("the file is over %d bytes", maxDefinitionsBytes)
	case bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("null")) > maxDefinitionsObjects:
		return nil, fmt.Errorf("the file has over %d objects", maxDefinitionsObjects)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("the file is empty")
	}
	return text, nil
}

func (d document) errorAt(offset int64, format string, args ...any) error {
	before := d[:min(offset, int64(len(d)))]
	line, start := 1+bytes.Count(before, []byte("\n")), bytes.LastIndexByte(before, '\n')+1
	return fmt.Errorf("line %d, column %d: %s", line, 1+utf8.RuneCount(before[start:]), fmt.Sprintf(format, args...))
}

// offsetOf finds where a value starts. It reads the document again.
func (d document) offsetOf(value jsontext.Pointer) int64 {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(d)); ; {
		if _, err := decoder.ReadToken(); err != nil {
			return 0
		} else if decoder.StackDepth() <= strings.Count(string(value), "/")+1 && decoder.StackPointer() == value {
			return decoder.InputOffset() - 1
		}
	}
}

// explain words an error from unmarshalling the document.
func (d document) explain(err error) error {
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return d.errorAt(mismatch.ByteOffset, "%s", describeMismatch(err))
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if comma, ok := d.trailingComma(syntax.ByteOffset); ok {
			return d.errorAt(comma, "JSON has no comma after the last item")
		}
		return d.errorAt(syntax.ByteOffset, "%s", d.describeSyntax(syntax))
	}
	return err
}

// trailingComma finds one from an error's offset, which is its own or that of the bracket after it.
func (d document) trailingComma(offset int64) (int64, bool) {
	comma := bytes.LastIndexByte(d[:min(offset+1, int64(len(d)))], ',')
	rest := bytes.TrimLeft(d[comma+1:], " \t\r\n")
	return int64(comma), comma >= 0 && len(rest) > 0 && (rest[0] == '}' || rest[0] == ']') && offset <= int64(len(d)-len(rest))
}

func (d document) describeSyntax(e *jsontext.SyntacticError) string {
	at := min(e.ByteOffset, int64(len(d)))
	r, size := utf8.DecodeRune(d[at:])
	switch {
	case errors.Is(e, jsontext.ErrDuplicateName):
		return fmt.Sprintf("the key %.100q is there twice", e.JSONPointer.LastToken())
	case errors.Is(e, io.ErrUnexpectedEOF):
		return "the file ends too soon: it is cut short, or a bracket or a quote is not closed"
	case r == 0 || r == utf8.RuneError && size == 1:
		return "this is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte order mark"
	case r == '/' || r == '#':
		return "JSON has no comments"
	case strings.ContainsRune("“”„‘’'", r):
		return fmt.Sprintf(`%c is not JSON's quote, which is "`, r)
	case strings.Contains(e.Err.Error(), "escape sequence"): // which it would quote, though it may be part of a password
		return `a backslash in a string is written \\`
	}
	return e.Err.Error()
}

var wantedKinds = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int64: "a whole number", reflect.Slice: "a list", reflect.Map: "an object", reflect.Struct: "an object",
}

// describeMismatch says which value has the wrong type, and does not quote it.
func describeMismatch(err error) string {
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return "it cannot be read"
	}
	where := describePointer(e.JSONPointer)
	refused, isRefusal := errors.AsType[*refusal](e.Err)
	switch {
	case e.GoType == reflect.TypeFor[tags]():
		return where + " must be a list of strings, or one string with commas"
	case e.GoType == reflect.TypeFor[boolean]():
		return where + " must be true or false"
	case isRefusal:
		return where + ": " + refused.Reason
	case e.GoType != nil && wantedKinds[e.GoType.Kind()] != "":
		return where + " must be " + wantedKinds[e.GoType.Kind()]
	}
	return where + " has the wrong type"
}

// describePointer writes /queues/0/name as queues[0].name.
func describePointer(p jsontext.Pointer) string {
	var path strings.Builder
	for token := range p.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			fmt.Fprintf(&path, "[%s]", token)
		} else {
			fmt.Fprintf(&path, ".%.100s", token)
		}
	}
	if p == "" {
		return "the whole"
	}
	return strings.TrimPrefix(path.String(), ".")
}
