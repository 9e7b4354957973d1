package vfstest

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// sectorBytes is what a disk writes whole or not at all.
const sectorBytes = 512

// Clone returns what a killed process would leave: everything, and what was not
// synced is still not.
func (f *FS) Clone() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &FS{root: f.root.clone(map[*node]*node{})}
}

func (n *node) clone(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	c := &node{entries: maps.Clone(n.entries), pages: slices.Clone(n.pages), size: n.size, pastSizes: slices.Clone(n.pastSizes)}
	copies[n] = c
	for name, child := range n.entries {
		c.entries[name] = child.clone(copies)
	}
	for name, past := range n.pastEntries {
		for _, child := range past {
			remember(&c.pastEntries, name, child.clone(copies))
		}
	}
	for i, past := range n.pastPages {
		for _, content := range past {
			remember(&c.pastPages, i, content)
		}
	}
	return c
}

// PowerCut returns what a power cut might leave. Each folder entry, file length
// and sector is left, on its own, with any value that it has had since its last
// sync. Seed 0 loses all that is not synced.
func (f *FS) PowerCut(seed uint64) *FS {
	random := rand.New(rand.NewPCG(seed, 1))
	return f.after(newCut(seed, func(string) float64 {
		if seed%10 < 5 {
			return float64(seed%10) / 4
		}
		return float64(random.IntN(3)) / 2 // some files fare better than others
	}))
}

// PowerCutLosing is the power cut that loses all that is not synced in some files
// and folders, and nothing in the others.
func (f *FS) PowerCutLosing(loses func(path string) bool) *FS {
	return f.after(newCut(0, func(path string) float64 {
		if loses(path) {
			return 0
		}
		return 1
	}))
}

func (f *FS) after(c *cut) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &FS{root: c.survivor(f.root, string(filepath.Separator))}
}

type cut struct {
	random    *rand.Rand
	keptShare func(path string) float64
	survivors map[*node]*node
}

func newCut(seed uint64, keptShare func(path string) float64) *cut {
	return &cut{rand.New(rand.NewPCG(seed, 0)), keptShare, map[*node]*node{}}
}

// surviving picks the value that the disk has.
func surviving[T any](c *cut, keptShare float64, past []T, current T) T {
	switch {
	case len(past) == 0 || c.random.Float64() < keptShare:
		return current
	case keptShare == 0:
		return past[0]
	}
	return past[c.random.IntN(len(past))]
}

func (c *cut) survivor(n *node, path string) *node {
	if c.survivors[n] == nil && n.entries != nil {
		c.survivors[n] = c.folder(n, path)
	} else if c.survivors[n] == nil {
		c.survivors[n] = c.file(n, c.keptShare(path))
	}
	return c.survivors[n]
}

func (c *cut) folder(n *node, path string) *node {
	s, share := newFolder(), c.keptShare(path)
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.entries)), maps.Keys(n.pastEntries))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if child := surviving(c, share, n.pastEntries[name], n.entries[name]); child != nil {
			s.entries[name] = c.survivor(child, filepath.Join(path, name))
		}
	}
	return s
}

func (c *cut) file(n *node, share float64) *node {
	size := surviving(c, share, n.pastSizes, n.size)
	s := &node{size: pagesFor(size) * pageBytes}
	for i := range pagesFor(size) {
		content := n.page(i)
		if past := n.pastPages[i]; past != nil {
			content = new(page)
			for at := 0; at < pageBytes; at += sectorBytes {
				version := surviving(c, share, past, n.page(i))
				copy(content[at:at+sectorBytes], version[at:])
			}
		}
		s.pages = append(s.pages, content)
	}
	s.resize(size)
	s.sync()
	return s
}
