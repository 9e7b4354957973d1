package segment

// A record has the same layout in a memory tail and in a segment. Integers are
// little-endian.
//
//	 0  u32  length of the whole record
//	 4  u8   validity
//	 5  u32  checksum: the low half of the xxhash of everything after it
//	 9  u8   flags
//	10  u64  sequence number
//	18  i64  enqueue time, in Unix milliseconds
//	26  u32  length of the envelope
//	30  envelope, then body
//
// The checksum is filled in when the record goes to a segment. It leaves the
// validity byte out, so that a record is marked dead by writing that one byte.

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

const (
	validityOffset   = 4
	checksumOffset   = 5
	flagsOffset      = 9
	recordHeaderSize = 30
	maxRecordBytes   = recordHeaderSize + MaxEnvelopeBytes + BlobBytes
)

// Only one exact value is dead, and not one that a wiped sector would hold, so
// damage to a validity byte can repeat a message but not drop it.
const (
	validityLive = 0x00
	validityDead = 0xD5
)

const (
	// flagPersistent marks a record that outlives the process.
	flagPersistent = 1 << iota
	// flagBlob marks a record whose body is in a blob file. In the body's place
	// it has the u64 id of that file, and the u64 length of the body.
	flagBlob
	// flagTimed marks a record that has a time limit of its own.
	flagTimed
	// flagShared marks a record whose body is in a shared buffer. It is never
	// on disk, where such a body is part of its record.
	flagShared
)

var le = binary.LittleEndian

type record []byte

func appendRecord(b []byte, flags byte, seq uint64, time int64, envelope, body []byte) []byte {
	start, bodyStart := len(b), recordHeaderSize+len(envelope)
	b = b[:start+bodyStart+len(body)]
	r := b[start:]
	header := (*[recordHeaderSize]byte)(r)
	le.PutUint32(header[0:], uint32(len(r)))
	header[validityOffset] = validityLive
	header[flagsOffset] = flags
	le.PutUint64(header[10:], seq)
	le.PutUint64(header[18:], uint64(time))
	le.PutUint32(header[26:], uint32(len(envelope)))
	copy(r[recordHeaderSize:], envelope)
	copy(r[bodyStart:], body)
	return b
}

// recordAt returns the record at an offset of bytes that are known to be sound.
func recordAt(data []byte, offset int) record {
	return data[offset : offset+int(le.Uint32(data[offset:]))]
}

// framedRecordAt returns the record at an offset, or nil if its lengths do not fit.
func framedRecordAt(data []byte, offset int) record {
	if len(data)-offset < recordHeaderSize {
		return nil
	}
	r := record(data[offset:])
	length := int(le.Uint32(r))
	if length > len(r) || r.bodyStart() > length {
		return nil
	}
	return r[:length]
}

// checkedRecordAt returns the record at an offset, or nil if no intact one is there.
func checkedRecordAt(data []byte, offset int) record {
	if r := framedRecordAt(data, offset); r != nil && le.Uint32(r[checksumOffset:]) == r.checksum() {
		return r
	}
	return nil
}

func (r record) has(flags byte) bool { return r[flagsOffset]&flags != 0 }
func (r record) markedDead() bool    { return r[validityOffset] == validityDead }
func (r record) seq() uint64         { return le.Uint64(r[10:]) }
func (r record) time() int64         { return int64(le.Uint64(r[18:])) }
func (r record) bodyStart() int      { return recordHeaderSize + int(le.Uint32(r[26:])) }
func (r record) envelope() []byte    { return r[recordHeaderSize:r.bodyStart()] }
func (r record) body() []byte        { return r[r.bodyStart():] }
func (r record) checksum() uint32    { return uint32(xxhash.Sum64(r[flagsOffset:])) }

func (r record) setStamp(seq uint64, time int64) {
	le.PutUint64(r[10:], seq)
	le.PutUint64(r[18:], uint64(time))
}

// storedSize is the length of the body of a record that is not flagShared.
func (r record) storedSize() int {
	if r.has(flagBlob) {
		return int(le.Uint64(r.body()[8:]))
	}
	return len(r) - r.bodyStart()
}

// seal readies a copy of a record, with its body in place, for a segment.
func (r record) seal() {
	le.PutUint32(r, uint32(len(r)))
	r[flagsOffset] &^= flagShared
	le.PutUint32(r[checksumOffset:], r.checksum())
}
