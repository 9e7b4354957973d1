package journal

import (
	"fmt"
	"path/filepath"
	"slices"
)

const fileSuffix = ".jnl"

// A file is one of the journal's files. They are reused, since a sync over
// blocks that are already allocated does not involve the file system's own journal.
type file struct {
	path      string
	first     uint64 // the first batch of its current use
	end       uint64 // the batch after its last, or 0 while it may get more
	usedBytes int64  // by that use
	sizeBytes int64
	pinned    bool // it is being copied, or is damaged, and will not be used again
}

func (f *file) isPinned() bool { return f.pinned }

// A fileSet tracks the journal's files, under the journal's lock.
type fileSet struct {
	live      []*file // oldest first
	free      []*file
	liveBytes int64
	lastName  int
	lastUse   uint64
}

// take returns a file for the batches from first on, and whether it is a new one.
func (s *fileSet) take(dir string, first uint64) (f *file, created bool) {
	if n := len(s.free); n > 0 && !s.free[n-1].pinned {
		f, s.free = s.free[n-1], s.free[:n-1]
	} else {
		s.lastName++
		f, created = &file{path: filepath.Join(dir, fmt.Sprintf("%06d%s", s.lastName, fileSuffix))}, true
	}
	if n := len(s.live); n > 0 {
		s.live[n-1].end = first
	}
	f.first, f.end, f.usedBytes = first, 0, 0
	s.lastUse++
	s.live = append(s.live, f)
	return f, created
}

// firstOfNewest returns the first batch of the newest files that together hold
// at most the given bytes, or of the newest file if it alone holds more.
func (s *fileSet) firstOfNewest(bytes int64) uint64 {
	var first uint64
	for _, f := range slices.Backward(s.live) {
		if bytes -= f.usedBytes; bytes < 0 && first != 0 {
			break
		}
		first = f.first
	}
	return first
}

// release frees the files that end before a batch. It forgets free files while one
// is pinned or all together are over limitBytes, and returns their paths. The oldest
// go first, so that those which are left have no gap.
func (s *fileSet) release(before uint64, limitBytes int64) (surplus []string) {
	for len(s.live) > 0 && s.live[0].end != 0 && s.live[0].end <= before {
		s.liveBytes -= s.live[0].usedBytes
		s.free = append(s.free, s.live[0])
		s.live = slices.Delete(s.live, 0, 1)
	}
	total := s.liveBytes
	for _, f := range s.free {
		total += f.sizeBytes
	}
	for ; len(s.free) > 0 && (total > limitBytes || slices.ContainsFunc(s.free, (*file).isPinned)); s.free = slices.Delete(s.free, 0, 1) {
		total, surplus = total-s.free[0].sizeBytes, append(surplus, s.free[0].path)
	}
	return surplus
}
