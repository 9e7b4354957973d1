package segment

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// FuzzRecordScanner overwrites and cuts a sealed segment.
func FuzzRecordScanner(f *testing.F) {
	sound := appendFileHeader(make([]byte, 0, 4096), segmentMagic, 1)
	var x index
	for number := range 20 {
		start := len(sound)
		sound = appendRecord(sound, flagPersistent, uint64(number), 0, nil, bodyOf(number, 5*number))
		record(sound[start:]).seal()
		x = x.add(uint64(number), start)
	}
	size := len(sound)
	sound = x.appendFooter(sound, size)
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(fileHeaderSize), []byte{0xFF, 0xFF}, uint16(0))
	f.Add(uint16(300), make([]byte, 512), uint16(100))

	f.Fuzz(func(t *testing.T, at uint16, patch []byte, cut uint16) {
		data := slices.Clone(sound)
		copy(data[int(at)%len(data):], patch)
		r := openIdle(t, testConfig(vfstest.New(), 1))
		defer r.close()
		q := r.durable(1)
		must(t, r.fs.MkdirAll(q.dir()))
		must(t, vfs.WriteFile(r.fs, q.path(1, segmentSuffix), data[:len(data)-int(cut)%len(data)]))
		v, err := q.openView(place{file: 1, size: size}, nil)
		must(t, err)
		defer v.buf.Release()
		if v.index == nil {
			v.buildIndex()
		}
		for rec, end := v.next(fileHeaderSize); rec != nil; rec, end = v.next(end) {
			if number := int(rec.seq()); number >= 20 || !bytes.Equal(rec.body(), bodyOf(number, 5*number)) {
				t.Fatalf("record %d has the body %x", number, rec.body())
			}
		}
	})
}

// FuzzCheckpoint gives its input a good checksum, so that the fields are reached.
func FuzzCheckpoint(f *testing.F) {
	sample := checkpoint{batch: 9, clean: true, synced: 10, givenEpoch: 2, epoch: 3, logs: []logState{{
		id: 1, head: 2, tailStart: 30, delivered: 4, lastTimed: 5, counts: map[uint64]uint32{6: 7}, blobs: []blobState{{8, 9}},
		segments: []extent{{place{1, 2, 29, 400, true, true}, 900, 10, 6, 70, 80, false}},
	}, {id: 2}}}
	encoded := sample.encode()
	if got, err := decodeCheckpoint(encoded); err != nil || !reflect.DeepEqual(*got, sample) {
		f.Fatalf("decoded %+v, %v; want %+v", got, err, sample)
	}
	f.Add(encoded[:len(encoded)-8])
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decodeCheckpoint(le.AppendUint64(slices.Clone(data), xxhash.Sum64(data)))
		if err != nil {
			return
		}
		if second, err := decodeCheckpoint(first.encode()); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

// FuzzBlock makes its input the records of a block that passes its checksums, and
// then overwrites a part of that.
func FuzzBlock(f *testing.F) {
	sample := appendRecord(make([]byte, 0, 200), flagPersistent, 7, 9, []byte("envelope"), []byte("body"))
	f.Add(sample, uint8(1), uint16(0), []byte{})
	f.Add(slices.Concat(sample, sample), uint8(2), uint16(blockHeaderSize+5), []byte{0xFF})
	encoder, store := newEncoder(zstd.SpeedFastest), newStore(testConfig(vfstest.New(), 1))
	store.damage.silent = true
	f.Fuzz(func(t *testing.T, records []byte, count uint8, at uint16, patch []byte) {
		p := packer{encoder: encoder, records: slices.Clone(records), count: int(count), last: everything.Last}
		data := p.appendBlock(make([]byte, fileHeaderSize))
		copy(data[fileHeaderSize+int(at)%(len(data)-fileHeaderSize):], patch)
		clear(store.damage.known)
		store.damage.found = nil
		file := &view{log: &Log{store: store}, buf: buffer.Wrap(data, func() {}), size: len(data), seqs: everything}
		v := file.unpack(0, 1)
		defer v.buf.Release()
		seen, offset := 0, 0
		for r, end := v.next(fileHeaderSize); r != nil; r, end = v.next(end) {
			if want := recordAt(records, offset); !bytes.Equal(r.envelope(), want.envelope()) || !bytes.Equal(r.body(), want.body()) {
				t.Fatalf("record %d is %x; want %x", seen, r, want)
			}
			seen, offset = seen+1, offset+len(r)
		}
		if seen != int(count) && (seen > 0 || len(store.damage.found) == 0) {
			t.Fatalf("read %d of %d records, and reported %v", seen, count, store.damage.found)
		}
	})
}
