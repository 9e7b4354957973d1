package router

import (
	"iter"
	"math/bits"
)

// edgeTable is an insert-only hash table from the hash of a parent and a word
// to the nodes that may be that child. The zero value is empty.
//
// Unlike a Go map it takes a ready hash, so a word is hashed once however many
// nodes it is tried at. Slots come in groups of eight, each with a one-byte
// tag. The tags are kept apart, where they stay in the CPU's cache, and a
// group's are compared all at once, so a miss usually costs one load.
type edgeTable struct {
	tags   []uint64 // per group, a byte per slot: 0 if free; the length is a power of two
	ids    []nodeID // per slot
	hashes []uint32 // per slot; read only to grow
	len    int
}

const (
	groupSlots   = 8
	groupMaxLoad = 5 // on average; it leaves few groups full

	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// edgeHash combines a parent with the seeded hash of a word. A client can
// steer node ids but does not know the seed, so it cannot aim at a group.
func edgeHash(parent nodeID, wordHash uint64) uint32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(wordHash, goldenRatio*(2*uint64(parent)+1))
	return uint32((hi ^ lo) >> 16)
}

// tagOf takes the tag from the hash's high bits. Its low bits pick the group.
func tagOf(hash uint32) uint64 { return uint64(hash>>25) | 0x80 }

// candidates yields every node inserted with hash, and rarely another.
func (e *edgeTable) candidates(hash uint32) iter.Seq[nodeID] {
	return func(yield func(nodeID) bool) {
		mask := len(e.tags) - 1
		for group := int(hash) & mask; mask >= 0; group = (group + 1) & mask {
			tags := e.tags[group]
			diff := tags ^ tagOf(hash)*lowBits
			for same := (diff - lowBits) &^ diff & highBits; same != 0; same &= same - 1 {
				if !yield(e.ids[group*groupSlots+bits.TrailingZeros64(same)/8]) {
					return
				}
			}
			if tags&highBits != highBits {
				return
			}
		}
	}
}

func (e *edgeTable) insert(hash uint32, id nodeID) {
	if e.len == len(e.tags)*groupMaxLoad {
		e.grow()
	}
	mask := len(e.tags) - 1
	group := int(hash) & mask
	for e.tags[group]&highBits == highBits {
		group = (group + 1) & mask
	}
	free := bits.TrailingZeros64(^e.tags[group]&highBits) / 8
	e.tags[group] |= tagOf(hash) << (8 * free)
	slot := group*groupSlots + free
	e.ids[slot], e.hashes[slot] = id, hash
	e.len++
}

func (e *edgeTable) grow() {
	old := *e
	groups := max(1, 2*len(old.tags))
	*e = edgeTable{
		tags:   make([]uint64, groups),
		ids:    make([]nodeID, groups*groupSlots),
		hashes: make([]uint32, groups*groupSlots),
	}
	for slot, id := range old.ids {
		if id != none {
			e.insert(old.hashes[slot], id)
		}
	}
}
