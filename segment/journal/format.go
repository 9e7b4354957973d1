package journal

// A journal file is one header block, then batches. Integers are little-endian.
//
//	header   0  magic "LVRTJRNL"
//	         8  u32  format version
//	        12  u64  salt, random for each use of the file
//	        20  u64  index of the first batch
//	        28  u64  xxhash of bytes 0 to 28
//
//	batch    0  u64  index          starts on a 4 KiB boundary
//	         8  u32  length of the entries
//	        12  u64  salted xxhash of the entries
//	        20  u64  salted xxhash of bytes 0 to 20
//	        28  entries, then zeros to the next boundary
//
//	entry    0  u8   kind
//	         1  u64  log id
//	         9  u64  sequence number
//	        17  by kind:
//	            message  i64 time, u8 flags, u32 envelope length, u32 body length, envelope, body
//	            repeat   u32 offset, among this batch's entries, of the message to repeat
//	            settled  u64 last sequence number of the range
//	            counted  u32 how often the message has been delivered
//
// The salt makes the bytes that an earlier use left in a file fail their
// checksums, and keeps a message body from posing as a batch.

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/leveretmq/leveret/segment/vfs"
)

const (
	magic         = "LVRTJRNL"
	formatVersion = 1

	fileHeaderSize  = 36
	batchHeaderSize = 28

	entryHeaderSize   = 17
	messageHeaderSize = entryHeaderSize + 17
	repeatSize        = entryHeaderSize + 4
	countedSize       = entryHeaderSize + 4
	settledSize       = entryHeaderSize + 8
)

const (
	kindMessage = 1 + iota
	kindRepeat
	kindSettled
	kindCounted
)

var le = binary.LittleEndian

// A Message is what the journal keeps of a published message. One value that is
// added for several logs is written once per batch.
type Message struct {
	Time     int64
	Flags    byte
	Envelope []byte
	Body     []byte

	batch  uint64 // where it was last written in full
	offset uint32
}

// Forget readies m to stand for another message.
func (m *Message) Forget() { m.batch = 0 }

// A Range is the sequence numbers from First to Last, both included.
type Range struct{ First, Last uint64 }

func putFileHeader(block []byte, salt, first uint64) {
	b := le.AppendUint32(append(block[:0], magic...), formatVersion)
	b = le.AppendUint64(b, salt)
	b = le.AppendUint64(b, first)
	le.PutUint64(block[len(b):], xxhash.Sum64(b))
}

// parseFileHeader returns a first index of 0 if data has no intact header.
func parseFileHeader(data []byte) (salt, first uint64, err error) {
	if len(data) < fileHeaderSize || string(data[:8]) != magic || le.Uint64(data[28:]) != xxhash.Sum64(data[:28]) {
		return 0, 0, nil
	}
	if version := le.Uint32(data[8:]); version != formatVersion {
		return 0, 0, fmt.Errorf("journal format version %d is not supported; this release reads version %d", version, formatVersion)
	}
	return le.Uint64(data[12:]), le.Uint64(data[20:]), nil
}

// hasFileHeader reports whether anything was ever written where the header goes.
// A header lies within one sector, so a crash leaves it whole or not at all.
func hasFileHeader(data []byte) bool {
	return slices.ContainsFunc(data[:min(len(data), fileHeaderSize)], func(b byte) bool { return b != 0 })
}

// salvageFileHeader tries a damaged header's salt on the first batch, and returns
// that batch's index, or 0.
func salvageFileHeader(data []byte) (salt, first uint64) {
	if len(data) > vfs.BlockSize {
		salt = le.Uint64(data[12:])
		first, _, _ = parseBatch(data[vfs.BlockSize:], salt)
	}
	return salt, first
}

func saltedSum(salt uint64, data []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(salt)
	_, _ = d.Write(data)
	return d.Sum64()
}

func roundToBlock(size int) int { return (size + vfs.BlockSize - 1) &^ (vfs.BlockSize - 1) }

// sealBatch fills in the header at the start of batch, and pads it to whole blocks.
func sealBatch(batch []byte, index, salt uint64) []byte {
	entries := batch[batchHeaderSize:]
	le.PutUint64(batch, index)
	le.PutUint32(batch[8:], uint32(len(entries)))
	le.PutUint64(batch[12:], saltedSum(salt, entries))
	le.PutUint64(batch[20:], saltedSum(salt, batch[:20]))
	padded := batch[:roundToBlock(len(batch))]
	clear(padded[len(batch):])
	return padded
}

// parseBatch reads the batch at the start of data. Its index is 0 if none
// starts there, and intact is false if one does but its entries are bad.
func parseBatch(data []byte, salt uint64) (index uint64, entries []byte, intact bool) {
	if len(data) < batchHeaderSize || le.Uint64(data[20:]) != saltedSum(salt, data[:20]) {
		return 0, nil, false
	}
	entries = data[batchHeaderSize:]
	entries = entries[:min(len(entries), int(le.Uint32(data[8:])))]
	return le.Uint64(data), entries, le.Uint64(data[12:]) == saltedSum(salt, entries)
}

func appendEntryHeader(b []byte, kind byte, log, seq uint64) []byte {
	return le.AppendUint64(le.AppendUint64(append(b, kind), log), seq)
}

func appendMessage(b []byte, log, seq uint64, m *Message) []byte {
	b = appendEntryHeader(b, kindMessage, log, seq)
	b = append(le.AppendUint64(b, uint64(m.Time)), m.Flags)
	b = le.AppendUint32(b, uint32(len(m.Envelope)))
	b = le.AppendUint32(b, uint32(len(m.Body)))
	return append(append(b, m.Envelope...), m.Body...)
}

// parseMessage reads the message entry at offset. Its size is 0 if there is none.
func parseMessage(entries []byte, offset int) (m Message, size int) {
	if len(entries)-offset < messageHeaderSize || entries[offset] != kindMessage {
		return Message{}, 0
	}
	b := entries[offset:]
	bodyStart := messageHeaderSize + int(le.Uint32(b[26:]))
	size = bodyStart + int(le.Uint32(b[30:]))
	if size > len(b) {
		return Message{}, 0
	}
	return Message{
		Time:     int64(le.Uint64(b[17:])),
		Flags:    b[25],
		Envelope: b[messageHeaderSize:bodyStart],
		Body:     b[bodyStart:size],
	}, size
}
