package segment

// In a packed segment, blocks take the place of records, and the index has one
// entry for each block.
//
//	 0  u32  length of the whole block
//	 4  u32  length of its records
//	 8  u32  their number
//	12  u64  first sequence number
//	20  u64  last sequence number
//	28  u64  xxhash of the frame
//	36  u32  low half of the xxhash of bytes 0 to 36
//	40  one validity byte for each record
//	    the records, as one zstd frame
//
// So that they compress well, those records have no validity or checksum of their
// own, and their sequence numbers and times are differences from the one before.

import (
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
)

const (
	blockHeaderSize = 40
	// maxBlockBytes of records, or one larger record, make a block: that is what a
	// flipped bit costs. The decoder is fastest with blockSlackBytes behind them.
	maxBlockBytes   = 128<<10 - 2*blockSlackBytes
	blockSlackBytes = 64
)

func newEncoder(level zstd.EncoderLevel) *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, // it fails only for a bad option
		zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true))
	return encoder
}

func newDecoder() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(maxErrands), zstd.WithDecodeAllCapLimit(true))
	return decoder
}

// A packer gathers the records of a block.
type packer struct {
	encoder     *zstd.Encoder
	limitBytes  int
	records     []byte
	count       int
	first, last uint64
	time        int64
}

func (p *packer) fits(r record) bool { return p.count == 0 || len(p.records)+len(r) <= p.limitBytes }

func (p *packer) add(r record) {
	if p.count++; p.count == 1 {
		p.first, p.last, p.time = r.seq(), 0, 0
	}
	start := len(p.records)
	p.records = append(p.records, r...)
	added := record(p.records[start:])
	clear(added[validityOffset:flagsOffset])
	added.setStamp(r.seq()-p.last, r.time()-p.time)
	p.last, p.time = r.seq(), r.time()
}

// appendBlock ends the block.
func (p *packer) appendBlock(b []byte) []byte {
	start := len(b)
	b = append(b, make([]byte, blockHeaderSize+p.count)...)
	frameStart := len(b)
	b = p.encoder.EncodeAll(p.records, b)
	header := le.AppendUint32(b[start:start], uint32(len(b)-start))
	header = le.AppendUint32(le.AppendUint32(header, uint32(len(p.records))), uint32(p.count))
	header = le.AppendUint64(le.AppendUint64(header, p.first), p.last)
	header = le.AppendUint64(header, xxhash.Sum64(b[frameStart:]))
	le.PutUint32(b[start+len(header):], uint32(xxhash.Sum64(header)))
	p.records, p.count = p.records[:0], 0
	return b
}

// A block is the header of one, and where that is.
type block struct {
	offset, size    int
	rawBytes, count int
	seqs            Range
	sum             uint64
}

func parseBlock(data []byte, offset int) (b block, ok bool) {
	if len(data)-offset < blockHeaderSize {
		return b, false
	}
	h := data[offset:]
	b = block{
		offset: offset, size: int(le.Uint32(h)), rawBytes: int(le.Uint32(h[4:])), count: int(le.Uint32(h[8:])),
		seqs: Range{First: le.Uint64(h[12:]), Last: le.Uint64(h[20:])}, sum: le.Uint64(h[28:]),
	}
	return b, le.Uint32(h[36:]) == uint32(xxhash.Sum64(h[:36])) &&
		b.size >= blockHeaderSize+b.count && b.size <= len(h) && b.rawBytes <= maxRecordBytes
}

// blocks yields a packed segment's blocks that end at or after a sequence number.
func (v *view) blocks(from uint64) func(yield func(block) bool) {
	return func(yield func(block) bool) {
		for offset := v.index.before(from); offset < v.size; {
			var b block
			var ok bool
			if guard(func() { b, ok = parseBlock(v.buf.B, offset) }); ok {
				if offset += b.size; b.seqs.Last >= from && !yield(b) {
					return
				}
				continue
			}
			next, known := v.index.after(offset)
			if !known {
				next = v.size
			}
			v.report("no intact block in bytes %d to %d", offset, next)
			offset = next
		}
	}
}

// appendRecords adds a block's records to dst, or none of them if it is damaged.
func (v *view) appendRecords(dst []byte, b block) []byte {
	dst = slices.Grow(dst, b.rawBytes+blockSlackBytes)
	var intact bool
	guard(func() {
		data := v.buf.B[b.offset+blockHeaderSize : b.offset+b.size]
		validity, frame := data[:b.count], data[b.count:]
		if xxhash.Sum64(frame) == b.sum {
			records, err := v.log.store.decoder().DecodeAll(frame, dst[len(dst):len(dst):len(dst)+b.rawBytes+blockSlackBytes])
			intact = err == nil && len(records) == b.rawBytes && restoreRecords(dst[len(dst):len(dst)+b.rawBytes], validity)
		}
	})
	if !intact {
		v.report("the block of %d records in bytes %d to %d fails its checksum", b.count, b.offset, b.offset+b.size)
		return dst
	}
	return dst[:len(dst)+b.rawBytes]
}

// restoreRecords undoes what a packer has done to records, but for their checksums.
func restoreRecords(data, validity []byte) bool {
	var seq uint64
	var time int64
	for _, valid := range validity {
		r := framedRecordAt(data, 0)
		if r == nil {
			return false
		}
		seq, time = seq+r.seq(), time+r.time()
		r.setStamp(seq, time)
		r[validityOffset], data = valid, data[len(r):]
	}
	return len(data) == 0
}

// unpack returns a view of a packed segment's records from a sequence number on:
// as many blocks of them as fit in limitBytes, and at least one.
func (v *view) unpack(from uint64, limitBytes int) *view {
	pool := v.log.store.cfg.Pool
	w := &view{log: v.log, unpacked: true, seqs: Range{First: from, Last: v.seqs.Last}, buf: pool.Get(limitBytes)}
	// Records start where they would in a file, which is what an index assumes.
	w.buf.B = w.buf.B[:fileHeaderSize]
	for b := range v.blocks(from) {
		if need := b.rawBytes + blockSlackBytes; w.buf.Room() < need {
			if len(w.buf.B) > fileHeaderSize {
				w.seqs.Last = b.seqs.First - 1
				break
			}
			w.buf.Release()
			w.buf = pool.Get(fileHeaderSize + need)
			w.buf.B = w.buf.B[:fileHeaderSize]
		}
		w.index = append(w.index, indexEntry{b.seqs.First, len(w.buf.B)})
		w.buf.B, w.seqs.First = v.appendRecords(w.buf.B, b), min(w.seqs.First, b.seqs.First)
	}
	w.size = len(w.buf.B)
	return w
}
