package vfstest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// put writes a sector for each letter.
func put(f *FS, path, letters string) error {
	var sectors [][]byte
	for _, letter := range letters {
		sectors = append(sectors, []byte(strings.Repeat(string(letter), sectorBytes)))
	}
	return vfs.WriteFile(f, path, sectors...)
}

// letters undoes put. A sector of zeros is "0", and a missing file "-".
func letters(f *FS, path string) (text string) {
	m, err := f.Map(path)
	if err != nil {
		return "-"
	}
	for sector := range slices.Chunk(m.Bytes(), sectorBytes) {
		text += string(max(sector[0], '0'))
	}
	return text
}

func wantOutcomes(t *testing.T, f *FS, want string, paths ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(2000) {
		left, outcome := f.Clone().PowerCut(seed), ""
		for _, path := range paths {
			outcome += letters(left, path)
		}
		seen[outcome] = true
	}
	if got := fmt.Sprint(slices.Sorted(maps.Keys(seen))); got != want {
		t.Errorf("power cuts leave %s, want %s", got, want)
	}
}

func TestSectorsAndLengthsSurviveOnTheirOwn(t *testing.T) {
	f := New()
	must(t, put(f, "/f", "a"), f.Sync("/f", "/"), put(f, "/f", "b"), put(f, "/f", "cd"))
	wantOutcomes(t, f, "[a a0 ad b b0 bd c c0 cd]", "/f")
	must(t, f.Sync("/f"))
	wantOutcomes(t, f, "[cd]", "/f")
}

func TestANameNeedsTheSyncOfItsFolder(t *testing.T) {
	f := New()
	must(t, put(f, "/f", "a"), f.Sync("/f"))
	wantOutcomes(t, f, "[- a]", "/f")
	must(t, f.Sync("/"), put(f, "/new", "b"), f.Sync("/new"), f.Rename("/new", "/f"))
	wantOutcomes(t, f, "[a- ab b- bb]", "/f", "/new")
}

func TestARemovedFolderMayComeBackInPart(t *testing.T) {
	f := New()
	must(t, f.MkdirAll("/d"), put(f, "/d/a", "a"), put(f, "/d/b", "b"), f.Sync("/d/a", "/d/b", "/d", "/"), f.RemoveAll("/d"))
	wantOutcomes(t, f, "[-- -b a- ab]", "/d/a", "/d/b")
}

func TestASyncAfterAFailedOneDoesNotSaveWhatThatLost(t *testing.T) {
	f, written := New(), strings.Repeat("b", 64)
	must(t, put(f, "/f", strings.Repeat("a", 64)), f.Sync("/f", "/"), put(f, "/f", written))
	f.SetHook(func(string, string) error { return errors.New("failed") })
	if f.Sync("/f") == nil {
		t.Fatal("the sync succeeded")
	}
	f.SetHook(nil)
	must(t, f.Sync("/f"))
	if letters(f.PowerCut(0), "/f") == written {
		t.Error("nothing was lost")
	}
}
