package router

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// word is one word of a key. A short word, as most are, holds its own bytes,
// so it is hashed and compared in a register. A long one refers to a text that
// its holder knows.
//
//	bits    63..56   55..32   31..0
//	short   length   the bytes, little-endian
//	long    0xff     length   offset
type word uint64

const (
	maxShortWord = 7
	longWordMark = 0xff << 56

	starWord word = 1<<56 | '*'
	hashWord word = 1<<56 | '#'
)

func longWord(offset, length int) word { return longWordMark | word(length)<<32 | word(offset) }

func (w word) isLong() bool { return w >= longWordMark }

// in returns the bytes of a long word.
func (w word) in(text []byte) []byte { return text[uint32(w):][:(w&^longWordMark)>>32] }

// hashedWord is a word with its hash under some wordSeed.
type hashedWord struct {
	word
	hash uint64
}

// wordSeed is the secret that keeps clients from choosing words that collide.
type wordSeed struct {
	short [2]uint64
	long  maphash.Seed
}

func newWordSeed() wordSeed {
	return wordSeed{[2]uint64{rand.Uint64(), rand.Uint64()}, maphash.MakeSeed()}
}

func (s *wordSeed) hashShort(w word) uint64 { return mix(uint64(w)^s.short[0], uint64(w)^s.short[1]) }

func (s *wordSeed) hash(w word, text []byte) hashedWord {
	if w.isLong() {
		return hashedWord{w, maphash.Bytes(s.long, w.in(text))}
	}
	return hashedWord{w, s.hashShort(w)}
}

// split appends the words of key, which is the text of the long ones.
func (s *wordSeed) split(words []hashedWord, key []byte) []hashedWord {
	if len(key) == 0 {
		return words
	}
	for start := 0; start <= len(key); {
		head := load8(key, start)
		length := min(bits.TrailingZeros64(equalBytes(head, '.'))/8, len(key)-start)
		if length <= maxShortWord {
			w := word(head&(1<<(8*length&63)-1)) | word(length)<<56
			words = append(words, hashedWord{w, s.hashShort(w)})
		} else {
			if length = bytes.IndexByte(key[start:], '.'); length < 0 {
				length = len(key) - start
			}
			words = append(words, hashedWord{longWord(start, length), maphash.Bytes(s.long, key[start:][:length])})
		}
		start += length + 1
	}
	return words
}

// load8 returns the eight bytes from b[i] on, with zeros for those past the end.
func load8(b []byte, i int) (v uint64) {
	if len(b) >= 8 {
		from := min(i, len(b)-8)
		return binary.LittleEndian.Uint64(b[from:]) >> uint(8*(i-from))
	}
	for j, c := range b[i:] {
		v |= uint64(c) << (8 * j)
	}
	return v
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// equalBytes sets the high bit of each byte of v that equals c. It may also set
// that of another byte, but never below the lowest that is equal.
func equalBytes(v uint64, c byte) uint64 {
	diff := v ^ uint64(c)*lowBits
	return (diff - lowBits) &^ diff & highBits
}

// mix folds the 128-bit product of a and b.
func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}
