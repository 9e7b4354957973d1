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
	usedBytes int64  // by that use
	sizeBytes int64
}

// A fileSet tracks the journal's files, under the journal's lock.
type fileSet struct {
	live      []*file // oldest first
	free      []*file
	liveBytes int64
	lastName  int
}

// take returns a file for the batches from first on, and whether it is a new one.
func (s *fileSet) take(dir string, first uint64) (f *file, created bool) {
	if n := len(s.free); n > 0 {
		f, s.free = s.free[n-1], s.free[:n-1]
	} else {
		s.lastName++
		f, created = &file{path: filepath.Join(dir, fmt.Sprintf("%06d%s", s.lastName, fileSuffix))}, true
	}
	f.first, f.usedBytes = first, 0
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

// release frees the files that end before a batch. It forgets free files while
// all together are over limitBytes, and returns their paths.
func (s *fileSet) release(before uint64, limitBytes int64) (surplus []string) {
	for len(s.live) > 1 && s.live[1].first <= before {
		s.liveBytes -= s.live[0].usedBytes
		s.free = append(s.free, s.live[0])
		s.live = slices.Delete(s.live, 0, 1)
	}
	limitBytes -= s.liveBytes
	s.free = slices.DeleteFunc(s.free, func(f *file) bool {
		if limitBytes -= f.sizeBytes; limitBytes < 0 {
			surplus = append(surplus, f.path)
		}
		return limitBytes < 0
	})
	return surplus
}
