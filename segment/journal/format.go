package journal

// A journal file is one header block, then batches. Integers are little-endian.
//
//	header   0  magic "LVRTJRNL"    twice, at 0 and at 2048
//	         8  u32  format version
//	        12  u64  salt, random for each use of a file
//	        20  u64  number of this use, among those of all the files
//	        28  u64  index of the first batch
//	        36  u64  the oldest batch that the checkpoint of the time needed
//	        44  u64  xxhash of bytes 0 to 44
//
//	batch    0  u64  index          starts on a 4 KiB boundary
//	         8  u64  the newest batch that was synced when this one was written
//	        16  u32  length of the entries
//	        20  u32  number of spans
//	        24  u64  salted xxhash of bytes 0 to 24
//	        32  entries
//	            for each span of them: u32 offset of its end, u64 salted xxhash
//	            zeros to the next boundary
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
// checksums, and keeps a message body from posing as a batch. A span is whole
// entries of 4 KiB or just over, and is all that a flipped bit in it costs.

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

	fileHeaderSize  = 52
	secondHeaderAt  = 2048
	batchHeaderSize = 32
	spanBytes       = 4 << 10
	spanEntrySize   = 12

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

type fileHeader struct{ salt, use, first, needed uint64 }

func (h fileHeader) put(block []byte) {
	b := le.AppendUint32(append(block[:0], magic...), formatVersion)
	for _, field := range []uint64{h.salt, h.use, h.first, h.needed} {
		b = le.AppendUint64(b, field)
	}
	copy(block[secondHeaderAt:], le.AppendUint64(b, xxhash.Sum64(b)))
}

// parseFileHeader returns the zero header if data has no intact one, and says
// whether a copy is damaged. Each lies within a sector, so a crash leaves it whole
// or not at all, and either of two that differ will do: nothing behind them was synced.
func parseFileHeader(data []byte) (h fileHeader, damaged bool, err error) {
	for _, at := range []int{secondHeaderAt, 0} {
		b := data[min(at, len(data)):min(at+fileHeaderSize, len(data))]
		if !slices.ContainsFunc(b, func(c byte) bool { return c != 0 }) {
			continue
		}
		ours := len(b) == fileHeaderSize && string(b[:8]) == magic
		switch {
		case ours && le.Uint32(b[8:]) > formatVersion:
			damaged, err = true, &NewerError{"journal", le.Uint32(b[8:]), formatVersion}
		case ours && le.Uint64(b[44:]) == xxhash.Sum64(b[:44]):
			h = fileHeader{le.Uint64(b[12:]), le.Uint64(b[20:]), le.Uint64(b[28:]), le.Uint64(b[36:])}
		default:
			damaged = true
		}
	}
	if h.first != 0 {
		err = nil
	}
	return h, damaged, err
}

// A NewerError refuses what a later release has written.
type NewerError struct {
	What            string
	Version, Newest uint32
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("written by a newer Leveret: its %s format is version %d, and this build reads up to %d", e.What, e.Version, e.Newest)
}

func saltedSum(salt uint64, data []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(salt)
	_, _ = d.Write(data)
	return d.Sum64()
}

func roundToBlock(size int) int { return (size + vfs.BlockSize - 1) &^ (vfs.BlockSize - 1) }

// sealBatch fills in the header at the start of batch, adds the spans, and pads it
// to whole blocks.
func sealBatch(batch []byte, index, synced, salt uint64) []byte {
	entries, spans := batch[batchHeaderSize:], uint32(0)
	for start, end := 0, 0; start < len(entries); start, spans = end, spans+1 {
		for end < len(entries) && end-start < spanBytes {
			end += entrySize(entries[end:])
		}
		batch = le.AppendUint64(le.AppendUint32(batch, uint32(end)), saltedSum(salt+index, entries[start:end]))
	}
	le.PutUint64(batch, index)
	le.PutUint64(batch[8:], synced)
	le.PutUint32(batch[16:], uint32(len(entries)))
	le.PutUint32(batch[20:], spans)
	le.PutUint64(batch[24:], saltedSum(salt, batch[:24]))
	padded := batch[:roundToBlock(len(batch))]
	clear(padded[len(batch):])
	return padded
}

// A storedBatch is a batch as it was read back.
type storedBatch struct {
	index, synced uint64
	entries       []byte
	size          int    // that it takes in its file
	sound         []span // of the entries, joined where they touch
	lostBytes     int
}

type span struct{ start, end int }

// parseBatch reads the batch at the start of data. Its index is 0 if none starts there.
func parseBatch(data []byte, salt uint64) (b storedBatch) {
	if len(data) < batchHeaderSize || le.Uint64(data[24:]) != saltedSum(salt, data[:24]) {
		return b
	}
	length, tableBytes := int(le.Uint32(data[16:])), int(le.Uint32(data[20:]))*spanEntrySize
	b = storedBatch{index: le.Uint64(data), synced: le.Uint64(data[8:]), size: roundToBlock(batchHeaderSize + length + tableBytes), lostBytes: length}
	data = data[batchHeaderSize:]
	b.entries, data = data[:min(length, len(data))], data[min(length, len(data)):]
	start := 0
	for table := data[:min(tableBytes, len(data))]; len(table) >= spanEntrySize; table = table[spanEntrySize:] {
		end := int(le.Uint32(table))
		if start < end && end <= len(b.entries) && le.Uint64(table[4:]) == saltedSum(salt+b.index, b.entries[start:end]) {
			if n := len(b.sound); n > 0 && b.sound[n-1].end == start {
				b.sound[n-1].end = end
			} else {
				b.sound = append(b.sound, span{start, end})
			}
			b.lostBytes -= end - start
		}
		start = end
	}
	return b
}

// entrySize returns the size that the entry at the start of b claims, or 0.
func entrySize(b []byte) int {
	switch {
	case b[0] == kindMessage && len(b) >= messageHeaderSize:
		return messageHeaderSize + int(le.Uint32(b[26:])) + int(le.Uint32(b[30:]))
	case b[0] == kindRepeat:
		return repeatSize
	case b[0] == kindCounted:
		return countedSize
	case b[0] == kindSettled:
		return settledSize
	}
	return 0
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

// parseMessage reads the message entry at offset, if there is one.
func parseMessage(entries []byte, offset int) (m Message, ok bool) {
	b := entries[min(offset, len(entries)):]
	if len(b) < messageHeaderSize || b[0] != kindMessage || entrySize(b) > len(b) {
		return m, false
	}
	bodyStart := messageHeaderSize + int(le.Uint32(b[26:]))
	return Message{Time: int64(le.Uint64(b[17:])), Flags: b[25], Envelope: b[messageHeaderSize:bodyStart], Body: b[bodyStart:entrySize(b)]}, true
}
