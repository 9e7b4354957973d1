package broker

import (
	"crypto/rand"
	"encoding/binary"
)

// A uuid is of version 8, whose bits are its maker's to choose. Its text has the low
// 60 bits of each number, around the version and the variant.
type uuid struct{ high, low uint64 }

// given reports whether the uuid comes from next, and is not the zero value.
func (id uuid) given() bool { return id.high != 0 }

// next counts up from a random start.
func (id *uuid) next() uuid {
	if !id.given() {
		var random [uuidBytes]byte
		_, _ = rand.Read(random[:])
		*id = readUUID(random[:])
		id.high |= 1 << 63
	}
	id.low++
	return *id
}

// uuidOfPlace names a message by its log and its sequence number, which together are
// never used twice.
func uuidOfPlace(log, seq uint64) uuid { return uuid{log<<4 | seq>>60, seq} }

const uuidBytes = 16

func (id uuid) appendTo(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, id.high), id.low)
}

func readUUID(b []byte) uuid {
	return uuid{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}
}

// hex returns the eight digits of n's low half, one in each byte.
func hex(n uint64) uint64 {
	const each = 0x0101010101010101
	n = (n&0xffff0000)<<16 | n&0xffff
	n = (n<<8 | n) & 0x00ff00ff00ff00ff
	n = (n<<4 | n) & (0xf * each)
	letters := (n + 6*each) >> 4 & each
	return n + '0'*each + ('a'-'0'-10)*letters
}

// A spelling is a uuid with its text. The zero value has none yet.
type spelling struct {
	id   uuid
	text [36]byte
}

// set mostly has only the last eight digits to change.
func (s *spelling) set(id uuid) {
	be, t := binary.BigEndian, &s.text
	if id.high != s.id.high || id.low>>32 != s.id.low>>32 || t[0] == 0 {
		t[8], t[13], t[18], t[23] = '-', '-', '-', '-'
		be.PutUint64(t[0:], hex(id.high>>28))
		be.PutUint32(t[9:], uint32(hex(id.high>>12)))
		be.PutUint32(t[14:], uint32(hex(0x8000|id.high&0xfff)))
		be.PutUint32(t[19:], uint32(hex(0x8000|id.low>>48&0xfff)))
		be.PutUint32(t[24:], uint32(hex(id.low>>32)))
	}
	be.PutUint64(t[28:], hex(id.low))
	s.id = id
}

// A Speller turns the ids that the broker gives into text. What it returns is good
// until its next use. The zero value is ready.
type Speller struct {
	// The id that is likely to come next is spelled a turn ahead, because copying
	// text that has only just been written stalls the processor.
	spellings [2]spelling
	turn      uint8
	envelope  []byte
}

func (s *Speller) text(id uuid) []byte {
	now, ahead := &s.spellings[s.turn&1], &s.spellings[^s.turn&1]
	if s.turn++; now.id != id || now.text[0] == 0 {
		now.set(id)
	}
	ahead.set(uuid{id.high, id.low + 1})
	return now.text[:]
}

// Speller returns the one that the loop's sinks share.
func (lp *Loop) Speller() *Speller { return &lp.speller }
