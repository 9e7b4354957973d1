package journal

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/leveretmq/leveret/segment/vfs"
)

// A Replay is what an earlier run left in the journal, from some batch on.
type Replay struct {
	// Faults lists what could not be read, oldest first.
	Faults []Fault

	batches  []storedBatch
	mappings []vfs.Mapping
	files    fileSet
	next     uint64
}

// A Fault is a run of batches that could not be read.
type Fault struct {
	// Path is the file that they should have been in; empty if there is none.
	Path string
	// Batches is zero if damage to the file's header hides which they were.
	Batches Range
	// Torn is set for a bad last batch. That is a write which a crash cut
	// short, so nothing in it was confirmed. Any other fault is damage.
	Torn bool
}

type storedBatch struct {
	index   uint64
	entries []byte
}

type storedFile struct {
	*file
	salt uint64
	data []byte
}

// Read finds the batches from the given one on, and syncs them: a killed process
// may have left them in the page cache only.
func Read(fs vfs.FS, dir string, from uint64) (*Replay, error) {
	r := &Replay{next: from}
	files, err := r.mapFiles(fs, dir)
	if err != nil {
		r.Close()
		return nil, err
	}
	// Files before the last one that starts at or before from are obsolete.
	var start uint64
	for _, f := range files {
		if f.first <= from {
			start = f.first
		}
	}
	paths := []string{dir}
	var torn *Fault
	for _, f := range files {
		if f.first == 0 || f.first < start {
			r.files.free = append(r.files.free, f.file)
			continue
		}
		torn = r.scan(f, paths[len(paths)-1], torn)
		r.files.live = append(r.files.live, f.file)
		r.files.liveBytes += f.usedBytes
		paths = append(paths, f.path)
	}
	if torn != nil {
		r.Faults = append(r.Faults, *torn)
	}
	if err := fs.Sync(paths...); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// mapFiles returns the journal's files in the order of their first batches.
func (r *Replay) mapFiles(fs vfs.FS, dir string) ([]storedFile, error) {
	names, err := fs.List(dir)
	if err != nil {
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
		salt, first, err := parseFileHeader(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if first == 0 && hasFileHeader(data) {
			if salt, first = salvageFileHeader(data); first == 0 {
				r.Faults = append(r.Faults, Fault{Path: path})
			}
		}
		files = append(files, storedFile{&file{path: path, first: first, sizeBytes: int64(len(data))}, salt, data})
	}
	// Two files have the same first batch when a crash tore it. The one that
	// holds it whole is the newer.
	holdsFirst := func(f storedFile) int {
		if _, _, intact := parseBatch(f.data[min(len(f.data), vfs.BlockSize):], f.salt); intact {
			return 1
		}
		return 0
	}
	slices.SortFunc(files, func(a, b storedFile) int {
		if a.first != b.first {
			return cmp.Compare(a.first, b.first)
		}
		return holdsFirst(a) - holdsFirst(b)
	})
	return files, nil
}

// scan collects a file's batches. It looks at every block after a bad one, since
// a good batch there shows that the bad one was damaged rather than torn. It
// takes and returns the bad batch that no good one has followed yet.
func (r *Replay) scan(f storedFile, previous string, torn *Fault) *Fault {
	if f.first > r.next {
		r.skipTo(f.first, previous)
		torn = nil
	}
	for offset := vfs.BlockSize; offset < len(f.data); {
		index, entries, intact := parseBatch(f.data[offset:], f.salt)
		if !intact {
			if index >= r.next {
				torn = &Fault{Path: f.path, Batches: Range{index, index}, Torn: true}
			}
			offset += vfs.BlockSize
			continue
		}
		offset += roundToBlock(batchHeaderSize + len(entries))
		f.usedBytes = int64(offset)
		if index >= r.next {
			r.skipTo(index, f.path)
			r.batches = append(r.batches, storedBatch{index, entries})
			r.next, torn = index+1, nil
		}
	}
	return torn
}

func (r *Replay) skipTo(index uint64, path string) {
	if index > r.next {
		if !strings.HasSuffix(path, fileSuffix) {
			path = ""
		}
		r.Faults = append(r.Faults, Fault{Path: path, Batches: Range{r.next, index - 1}})
		r.next = index
	}
}

// A Ref locates a message in a replay. It is small, so millions can be sorted.
type Ref struct{ batch, offset uint32 }

// An Entry is a message that was added to a log under Seqs.First, or a new Count
// for that message, or a range of messages that were Settled.
type Entry struct {
	Log     uint64
	Seqs    Range
	Batch   uint64
	Message Ref
	Count   uint32
	Settled bool
}

// Visit calls visit for each entry, in the order that they were added.
func (r *Replay) Visit(visit func(Entry)) error {
	for i, batch := range r.batches {
		for offset := 0; offset < len(batch.entries); {
			e, size := parseEntry(batch.entries, offset)
			if size == 0 {
				return fmt.Errorf("journal batch %d has a malformed entry at offset %d", batch.index, offset)
			}
			e.Batch, e.Message.batch = batch.index, uint32(i)
			visit(e)
			offset += size
		}
	}
	return nil
}

// parseEntry returns a size of 0 if the entry is malformed.
func parseEntry(entries []byte, offset int) (e Entry, size int) {
	b := entries[offset:]
	if len(b) < repeatSize {
		return e, 0
	}
	e.Log, e.Seqs.First = le.Uint64(b[1:]), le.Uint64(b[9:])
	switch {
	case b[0] == kindMessage:
		e.Message.offset = uint32(offset)
		_, size = parseMessage(entries, offset)
	case b[0] == kindRepeat:
		e.Message.offset = le.Uint32(b[entryHeaderSize:])
		if _, n := parseMessage(entries[:offset], int(e.Message.offset)); n > 0 {
			size = repeatSize
		}
	case b[0] == kindCounted && le.Uint32(b[entryHeaderSize:]) > 0:
		e.Count, size = le.Uint32(b[entryHeaderSize:]), countedSize
	case b[0] == kindSettled && len(b) >= settledSize:
		e.Settled, e.Seqs.Last, size = true, le.Uint64(b[entryHeaderSize:]), settledSize
	}
	return e, size
}

// Message returns a message, as views that last until Close, and its batch.
func (r *Replay) Message(ref Ref) (m Message, batch uint64) {
	b := r.batches[ref.batch]
	m, _ = parseMessage(b.entries, int(ref.offset))
	return m, b.index
}

// Close unmaps the files.
func (r *Replay) Close() {
	for _, mapping := range r.mappings {
		mapping.Unmap()
	}
	r.mappings, r.batches = nil, nil
}
