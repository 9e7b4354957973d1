package journal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/leveretmq/leveret/segment/vfs"
)

// A Replay is what an earlier run left in the journal.
type Replay struct {
	// From is the first batch that it covers.
	From uint64
	// Faults lists what could not be read.
	Faults []Fault

	batches  []storedBatch
	mappings []vfs.Mapping
	files    fileSet
	next     uint64
}

// A Fault is a run of batches that could not be read, or not in full.
type Fault struct {
	// Path is the file that they should have been in; empty if there is none.
	Path string
	// Batches is zero if the damage is in the file's header.
	Batches Range
	// LostBytes is how much is lost of one batch whose other entries are replayed.
	LostBytes int
	// Unusable is set if no header is left, which hides what the file held.
	Unusable bool
	// Torn is set for a bad batch that is not known to have been synced. That is a
	// write which a crash cut short, and the journal ends before it. Any other
	// fault is damage.
	Torn bool
}

type storedFile struct {
	*file
	header fileHeader
	data   []byte
}

type foundBatch struct {
	storedBatch
	path string
}

// Read finds the batches from the given one on, or for 0 all that may still be
// needed. Those up to synced are known to have been safe. It changes nothing.
func Read(fs vfs.FS, dir string, from, synced uint64) (*Replay, error) {
	r := &Replay{From: from}
	files, err := r.mapFiles(fs, dir)
	if err != nil {
		r.Close()
		return nil, err
	}
	if from == 0 {
		r.From = oldestNeeded(files)
	}
	// Files before the last one that starts at or before that batch are obsolete.
	start := 0
	for i, f := range files {
		if f.first <= r.From {
			start = i
		}
	}
	var found []foundBatch
	for i, f := range files {
		if r.files.lastUse = f.header.use; i < start || f.first == 0 {
			r.files.free = append(r.files.free, f.file)
			continue
		}
		// A later use begins where a crash ended this one.
		if i+1 < len(files) {
			f.end = files[i+1].first
		}
		found, synced = f.scan(found, Range{r.From, f.end - 1}), max(synced, f.first-1)
		r.files.live = append(r.files.live, f.file)
		r.files.liveBytes += f.usedBytes
	}
	for _, b := range found {
		synced = max(synced, b.synced)
	}
	r.accept(found, synced)
	if n := len(r.files.live); n > 0 {
		r.files.live[n-1].end = r.next
	}
	return r, nil
}

func oldestNeeded(files []storedFile) uint64 {
	var first, needed uint64
	for _, f := range files {
		first, needed = cmp.Or(first, f.first), max(needed, f.header.needed)
	}
	return max(first, needed, 1)
}

// Sync makes the replay's batches safe: a killed process may have left them in the
// page cache only.
func (r *Replay) Sync(fs vfs.FS, dir string) error {
	paths := []string{dir}
	for _, f := range r.files.live {
		paths = append(paths, f.path)
	}
	return fs.Sync(paths...)
}

// mapFiles returns the journal's files in the order of their use.
func (r *Replay) mapFiles(fs vfs.FS, dir string) ([]storedFile, error) {
	names, err := fs.List(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var files []storedFile
	for _, name := range names {
		number, err := strconv.Atoi(strings.TrimSuffix(name, fileSuffix))
		if err != nil || !strings.HasSuffix(name, fileSuffix) {
			continue
		}
		r.files.lastName = max(r.files.lastName, number)
		path := filepath.Join(dir, name)
		mapping, err := fs.Map(path)
		if err != nil {
			return nil, err
		}
		r.mappings = append(r.mappings, mapping)
		data := mapping.Bytes()
		h, damaged, err := parseFileHeader(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if damaged {
			r.Faults = append(r.Faults, Fault{Path: path, Unusable: h.first == 0})
		}
		files = append(files, storedFile{&file{path: path, first: h.first, sizeBytes: int64(len(data)), pinned: damaged}, h, data})
	}
	slices.SortFunc(files, func(a, b storedFile) int { return cmp.Compare(a.header.use, b.header.use) })
	return files, nil
}

// scan adds a file's batches in a range. It looks at every block after a bad one,
// since a good batch there may show that the bad one was damaged rather than torn.
func (f storedFile) scan(found []foundBatch, wanted Range) []foundBatch {
	for offset := vfs.BlockSize; offset < len(f.data); {
		b := parseBatch(f.data[offset:], f.header.salt)
		if b.index == 0 {
			offset += vfs.BlockSize
			continue
		}
		offset += b.size
		f.usedBytes = int64(min(offset, len(f.data)))
		if b.index >= wanted.First && b.index <= wanted.Last {
			found = append(found, foundBatch{b, f.path})
		}
	}
	return found
}

// accept takes the batches up to the first bad one that was not synced.
func (r *Replay) accept(found []foundBatch, synced uint64) {
	r.next = r.From
	for _, b := range found {
		if b.index < r.next {
			continue
		}
		r.skipTo(min(b.index, synced+1))
		if b.index > r.next || b.lostBytes > 0 && b.index > synced {
			r.Faults = append(r.Faults, Fault{Path: b.path, Batches: Range{r.next, found[len(found)-1].index}, Torn: true})
			return
		}
		if b.lostBytes > 0 {
			r.Faults = append(r.Faults, Fault{Path: b.path, Batches: Range{b.index, b.index}, LostBytes: b.lostBytes})
		}
		r.batches, r.next = append(r.batches, b.storedBatch), b.index+1
	}
	r.skipTo(synced + 1)
}

// skipTo reports the batches before an index as missing.
func (r *Replay) skipTo(index uint64) {
	if index <= r.next {
		return
	}
	fault := Fault{Batches: Range{r.next, index - 1}}
	for _, f := range r.files.live {
		if f.first <= r.next {
			fault.Path = f.path
		}
	}
	r.Faults, r.next = append(r.Faults, fault), index
}

// End is the batch after the last one.
func (r *Replay) End() uint64 { return r.next }

// Damaged reports whether there are faults other than a torn write.
func (r *Replay) Damaged() bool {
	return slices.ContainsFunc(r.Faults, func(f Fault) bool { return !f.Torn })
}

// Close unmaps the files.
func (r *Replay) Close() {
	for _, mapping := range r.mappings {
		mapping.Unmap()
	}
	r.mappings, r.batches = nil, nil
}
