package broker

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	maxLookaheadBytes = 2 << 10
	// maxPatternSteps bounds a compiled expression. Its text does not, since {1000}
	// multiplies it, and its memory and the time of a match grow with it.
	maxPatternSteps = 2 * maxPatternBytes
)

// A pattern is a permission's or a policy's regular expression. As in RabbitMQ it
// may match any part of a name, and an empty one matches only the empty name.
type pattern struct {
	// re is nil for the usual kind of pattern, which asks only for a prefix.
	re     *regexp.Regexp
	prefix string
	except *pattern // what a leading lookahead rules out, or nil
}

var lookaround = regexp.MustCompile(`\(\?<?[!=]`)

// compilePattern compiles the text of a field.
func compilePattern(field, text string) (p pattern, err error) {
	if len(text) > maxPatternBytes {
		return p, errorf(PreconditionFailed, "the %s pattern is longer than %d bytes", field, maxPatternBytes)
	}
	if except, rest, ok := cutLookahead(text); ok {
		p.except = new(pattern)
		err = cmp.Or(p.except.compile("^(?:"+except+")"), p.compile("^"+rest))
	} else {
		err = p.compile(text)
	}
	if _, invalid := errors.AsType[*syntax.Error](err); invalid && lookaround.MatchString(text) {
		return p, errorf(PreconditionFailed, "invalid %s pattern '%s': lookahead and lookbehind are not supported, "+
			"apart from one negative lookahead at the start, as in ^(?!amq\\.).*", field, text)
	} else if err != nil {
		return p, errorf(PreconditionFailed, "invalid %s pattern '%s': %v (the syntax is RE2)", field, text, err)
	}
	return p, nil
}

func (p *pattern) compile(text string) (err error) {
	if prefix, ok := onlyPrefix(text); ok {
		p.prefix = prefix
	} else {
		p.re, err = CompileRegexp(cmp.Or(text, "^$"))
	}
	return err
}

// CompileRegexp is regexp.Compile for an expression that a user has sent.
func CompileRegexp(text string) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	} else if patternSteps(tree) > maxPatternSteps {
		return nil, fmt.Errorf("with its repeats written out, it has more than %d parts", maxPatternSteps)
	}
	return regexp.Compile(text)
}

func patternSteps(tree *syntax.Regexp) int {
	steps := 1
	if tree.Op == syntax.OpLiteral {
		steps = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		steps += patternSteps(sub) * max(tree.Min, tree.Max, 1)
	}
	return steps
}

// cutLookahead splits a pattern such as ^(?!amq\.).*, which is common and
// RE2 cannot run, into what a name must not start with and the rest.
func cutLookahead(text string) (except, rest string, ok bool) {
	inner, ok := strings.CutPrefix(text, "^(?!")
	for end := 0; ok && end < min(len(inner), maxLookaheadBytes); end++ {
		if inner[end] != ')' {
			continue
		}
		if _, err := syntax.Parse(inner[:end], syntax.Perl); err != nil {
			continue // the parenthesis belongs to a group or a class, or is escaped
		}
		// The split is wrong if the rest repeats the lookahead, or has a choice that lies outside it.
		tree, err := syntax.Parse("()"+inner[end+1:], syntax.Perl)
		whole := err == nil && (tree.Op == syntax.OpCapture || tree.Op == syntax.OpConcat && tree.Sub[0].Op == syntax.OpCapture)
		return inner[:end], inner[end+1:], whole
	}
	return "", "", false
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

func (p *pattern) matchesAll() bool { return p.re == nil && p.prefix == "" && p.except == nil }

func (p *pattern) matches(name []byte) bool {
	if p.except != nil && p.except.matches(name) {
		return false
	} else if p.re != nil {
		return p.re.Match(name)
	}
	return len(name) >= len(p.prefix) && string(name[:len(p.prefix)]) == p.prefix
}
