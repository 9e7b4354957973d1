package broker

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A pattern is a permission's regular expression. As in RabbitMQ it may match
// any part of a name, and an empty one matches only the empty name.
type pattern struct {
	// re is nil for the usual kind of pattern, which asks only for a prefix.
	re     *regexp.Regexp
	prefix string
}

var lookaround = regexp.MustCompile(`\(\?<?[!=]`)

// compilePattern compiles the text of a permission's field.
func compilePattern(field, text string) (pattern, error) {
	if len(text) > maxPatternBytes {
		return pattern{}, errorf(PreconditionFailed, "the %s pattern is longer than %d bytes", field, maxPatternBytes)
	}
	if prefix, ok := onlyPrefix(text); ok {
		return pattern{prefix: prefix}, nil
	}
	re, err := regexp.Compile(cmp.Or(text, "^$"))
	switch {
	case err == nil:
		return pattern{re: re}, nil
	case lookaround.MatchString(text):
		return pattern{}, errorf(PreconditionFailed, "invalid %s pattern '%s': lookahead and lookbehind, such as the negative "+
			"lookahead in ^(?!amq\\.).*, are not supported; list the names that are allowed instead", field, text)
	}
	return pattern{}, errorf(PreconditionFailed, "invalid %s pattern '%s': %v (the syntax is RE2)", field, text, err)
}

// onlyPrefix recognizes ".*", "^literal" and "^literal.*".
func onlyPrefix(text string) (string, bool) {
	if text == ".*" || text == "^.*" {
		return "", true
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil || tree.Op != syntax.OpConcat {
		return "", false
	}
	parts := tree.Sub
	if last := parts[len(parts)-1]; last.Op == syntax.OpStar {
		parts = parts[:len(parts)-1] // it can match nothing, and so never decides
	}
	if len(parts) != 2 || parts[0].Op != syntax.OpBeginText || parts[1].Op != syntax.OpLiteral || parts[1].Flags&syntax.FoldCase != 0 {
		return "", false
	}
	prefix := string(parts[1].Rune)
	return prefix, !strings.ContainsRune(prefix, utf8.RuneError)
}

func (p *pattern) matchesAll() bool { return p.re == nil && p.prefix == "" }

func (p *pattern) matches(name []byte) bool {
	if p.re != nil {
		return p.re.Match(name)
	}
	return len(name) >= len(p.prefix) && string(name[:len(p.prefix)]) == p.prefix
}
