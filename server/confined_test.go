package server

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/broker"
)

func TestPanicUnderASharedLockIsNotRecovered(t *testing.T) {
	r := newRig(t, false)
	_, p := r.connect()
	var escaped any
	r.onLoop(func() {
		defer func() { escaped = recover() }()
		// A user that has not logged in has no account, which is looked at under two locks.
		p.Shield(func() { p.Shield(func() { _, _ = p.Loop().OpenSession(broker.User{}, "/", nil) }) })
	})
	if escaped == nil {
		t.Error("the panic was recovered")
	}
}

func TestPanicInTheMiddleOfAFlushLetsThatGoOn(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		victim, p := r.connect()
		bystander, other := r.connect()
		r.onLoop(func() {
			p.Shield(func() { panic("boom") })
			other.Write([]byte("next"))
		})
		expect(t, bystander, "next")
		if got, err := io.ReadAll(victim); string(got) != ErrInternal.Error() || err != nil {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

// takesLock matches a mutex's methods, and the helpers that return with one held.
var takesLock = regexp.MustCompile(`(^|\.)((Try)?R?Lock|lock([A-Z]\w*)?)$`)

func TestFunctionsThatAreTrustedTakeNoLock(t *testing.T) {
	trusted := 0
	for _, dir := range []string{"broker", "codec", "server"} {
		must(t, filepath.WalkDir(filepath.Join("..", dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for _, decl := range file.Decls {
				if f, ok := decl.(*ast.FuncDecl); ok && harmless(nameOnStack(path, f)) {
					trusted++
					for node := range ast.Preorder(f) {
						if call, ok := node.(*ast.CallExpr); ok && takesLock.MatchString(types.ExprString(call.Fun)) {
							t.Errorf("%s calls %s, so a panic in it must not be recovered; see harmless", nameOnStack(path, f), types.ExprString(call.Fun))
						}
					}
				}
			}
			return nil
		}))
	}
	if trusted < len(harmlessInBroker) {
		t.Errorf("found only %d functions", trusted)
	}
}

func nameOnStack(path string, f *ast.FuncDecl) string {
	name := strings.TrimPrefix(filepath.Dir(path), "../") + "."
	if f.Recv != nil {
		name += "(" + types.ExprString(f.Recv.List[0].Type) + ")."
	}
	return name + f.Name.Name
}
