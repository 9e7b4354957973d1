package broker

import (
	"crypto/rand"
	"encoding/binary"
)

// A uuid is the text of a UUID of version 8, whose bits are its maker's to choose.
type uuid [36]byte

const (
	hexDigits = "0123456789abcdef"
	// lastGroup is where the last twelve digits start.
	lastGroup = 24
)

func putHex(dst []byte, n uint64) {
	for i := len(dst) - 1; i >= 0; i, n = i-1, n>>4 {
		dst[i] = hexDigits[n&15]
	}
}

// set spells the low 60 bits of each number around the version and the variant.
func (u *uuid) set(high, low uint64) {
	copy(u[:], "00000000-0000-8000-8000-")
	putHex(u[:8], high>>28)
	putHex(u[9:13], high>>12)
	putHex(u[15:18], high)
	putHex(u[20:23], low>>48)
	putHex(u[lastGroup:], low)
}

// increment adds one to the last group, and reports whether that had room.
func (u *uuid) increment() bool {
	for i := len(u) - 1; i >= lastGroup; i-- {
		switch u[i] {
		case 'f':
			u[i] = '0'
			continue
		case '9':
			u[i] = 'a'
		default:
			u[i]++
		}
		return true
	}
	return false
}

// A uuidSource counts up from a random start, so that an id mostly costs one
// digit's change. The zero value is ready.
type uuidSource struct{ id uuid }

// current returns a view that is good until advance. The two are apart because
// copying an id just after a digit has changed stalls the processor.
func (s *uuidSource) current() []byte {
	if s.id[0] == 0 {
		s.advance()
	}
	return s.id[:]
}

func (s *uuidSource) advance() {
	if s.id[0] == 0 || !s.id.increment() {
		var random [16]byte
		_, _ = rand.Read(random[:])
		s.id.set(binary.BigEndian.Uint64(random[:]), binary.BigEndian.Uint64(random[8:]))
	}
}

// A placeID names a message by its log and its sequence number, which together are
// never used twice. The zero value is ready.
type placeID struct {
	log, seq uint64
	text     uuid
}

// of returns a view that is good until the next call.
func (p *placeID) of(log, seq uint64) []byte {
	if p.text[0] == 0 || log != p.log || seq != p.seq+1 || !p.text.increment() {
		p.text.set(log<<4|seq>>60, seq)
	}
	p.log, p.seq = log, seq
	return p.text[:]
}
