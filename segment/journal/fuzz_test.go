package journal

import (
	"bytes"
	"slices"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// FuzzEntries reads its input as entries that have passed their checksum.
func FuzzEntries(f *testing.F) {
	sample := appendMessage(nil, 1, 2, &Message{Envelope: []byte("e"), Body: []byte("b")})
	sample = le.AppendUint32(appendEntryHeader(sample, kindRepeat, 2, 3), 0)
	sample = le.AppendUint32(appendEntryHeader(sample, kindCounted, 2, 3), 1)
	f.Add(le.AppendUint64(appendEntryHeader(sample, kindSettled, 2, 3), 4), uint8(0))
	f.Add(sample, uint8(messageHeaderSize+2))
	f.Fuzz(func(t *testing.T, entries []byte, lost uint8) {
		replay := Replay{batches: []storedBatch{{entries: entries, sound: []span{{int(lost), len(entries)}}, lostBytes: int(lost)}}}
		_ = replay.Visit(func(e Entry) {
			if m, _ := replay.Message(e.Message); !e.Settled && e.Count == 0 && (m.Body == nil || e.Message.offset < uint32(lost)) {
				t.Errorf("%+v names no sound message", e)
			}
		})
	})
}

// FuzzFile overwrites and cuts a file of batches.
func FuzzFile(f *testing.F) {
	const salt, perBatch = 0x5A17, 5
	sound := make([]byte, vfs.BlockSize)
	fileHeader{salt: salt, use: 1, first: 1}.put(sound)
	for index := uint64(1); index <= 3; index++ {
		batch := make([]byte, batchHeaderSize, 4*vfs.BlockSize)
		for seq := index * perBatch; seq < (index+1)*perBatch; seq++ {
			batch = appendMessage(batch, 1, seq, &Message{Body: bodyOf(seq)})
		}
		sound = append(sound, sealBatch(batch, index, index-1, salt)...)
	}
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(vfs.BlockSize+16), []byte{0xFF}, uint16(5000))
	f.Add(uint16(vfs.BlockSize+batchHeaderSize+perBatch*entryBytes), []byte{1, 2}, uint16(0))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, cut uint16) {
		data := slices.Clone(sound)
		copy(data[int(at)%len(data):], patch)
		fs := vfstest.New()
		must(t, vfs.WriteFile(fs, firstFile, data[:len(data)-int(cut)%len(data)]))
		replay, err := Read(fs, "/", 1, 3)
		if err != nil {
			return // it claims a newer version
		}
		defer replay.Close()
		var last, count uint64
		must(t, replay.Visit(func(e Entry) {
			if m, _ := replay.Message(e.Message); e.Seqs.First <= last || !bytes.Equal(m.Body, bodyOf(e.Seqs.First)) {
				t.Fatalf("%+v is out of order, or has a wrong body", e)
			}
			last, count = e.Seqs.First, count+1
		}))
		if count < 3*perBatch && !replay.Damaged() {
			t.Fatalf("only %d messages were replayed, and no damage is reported", count)
		}
	})
}
