package main

import (
	"fmt"
	"strconv"
	"strings"
)

type class struct {
	Name, GoName string
	ID           uint64
	Methods      []method
}

type method struct {
	Name, GoName string // both include the class
	ID           uint64
	Fields       []field
	HandDecoded  bool
}

// A field is one item on the wire. Adjacent bits share an octet, so they are
// the Bits of one field.
type field struct {
	Name   string
	GoName string // empty if reserved
	Type   wireType
	Bits   []field
}

// A wireType is read by the codec's "cut"+Func and written by "append"+Func.
type wireType struct {
	GoType, Func, Zero string
}

var wireTypes = map[string]wireType{
	"bit":       {"bool", "Octet", "0"},
	"octet":     {"uint8", "Octet", "0"},
	"short":     {"uint16", "Short", "0"},
	"replycode": {"ReplyCode", "ReplyCode", "0"},
	"long":      {"uint32", "Long", "0"},
	"longlong":  {"uint64", "LongLong", "0"},
	"shortstr":  {"[]byte", "ShortString", `""`},
	"longstr":   {"[]byte", "LongString", `""`},
	"table":     {"Table", "LongString", `""`},
}

// Members returns the fields that the method's struct has.
func (m method) Members() []field {
	var members []field
	for _, f := range m.Fields {
		if f.Bits != nil {
			members = append(members, f.Bits...)
		} else if f.GoName != "" {
			members = append(members, f)
		}
	}
	return members
}

// HasBits reports whether any member is a bit.
func (m method) HasBits() bool {
	for _, f := range m.Fields {
		if f.Bits != nil {
			return true
		}
	}
	return false
}

func parseClasses(table string) ([]class, error) {
	var classes []class
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		if len(words) < 2 {
			return nil, fmt.Errorf("%s has no id", words[0])
		}
		name, handDecoded := strings.CutSuffix(words[0], "*")
		id, err := strconv.ParseUint(words[1], 10, 16)
		if err != nil {
			return nil, fmt.Errorf("id of %s: %w", name, err)
		}
		if line[0] != ' ' {
			classes = append(classes, class{Name: name, GoName: goName(name), ID: id})
			continue
		}
		if len(classes) == 0 {
			return nil, fmt.Errorf("method %s has no class", name)
		}
		c := &classes[len(classes)-1]
		m := method{Name: c.Name + "." + name, GoName: c.GoName + goName(name), ID: id, HandDecoded: handDecoded}
		if m.Fields, err = parseFields(words[2:]); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		c.Methods = append(c.Methods, m)
	}
	return classes, nil
}

func parseFields(words []string) ([]field, error) {
	var fields []field
	for _, word := range words {
		name, typeName, _ := strings.Cut(word, ":")
		typ, ok := wireTypes[typeName]
		if !ok {
			return nil, fmt.Errorf("field %s has the unknown type %q", name, typeName)
		}
		f := field{Name: name, GoName: goName(name), Type: typ}
		last := len(fields) - 1
		switch {
		case name == "_":
			fields = append(fields, field{Name: "reserved", Type: typ})
		case typeName != "bit":
			fields = append(fields, f)
		case last >= 0 && fields[last].Bits != nil && len(fields[last].Bits) < 8:
			fields[last].Bits = append(fields[last].Bits, f)
		default:
			fields = append(fields, field{Name: name, Type: typ, Bits: []field{f}})
		}
	}
	return fields, nil
}

// goName turns "class-id" into "ClassID".
func goName(name string) string {
	var b strings.Builder
	for word := range strings.SplitSeq(name, "-") {
		if word == "id" {
			word = "ID"
		}
		b.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return b.String()
}
