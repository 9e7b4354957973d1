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
// tag, and a group's tags are compared all at once.
type edgeTable struct {
	groups []edgeGroup          // the length is a power of two
	hashes [][groupSlots]uint32 // per group; kept apart because only grow reads them
	len    int
}

type edgeGroup struct {
	tags uint64 // a byte per slot: 0 if it is free
	ids  [groupSlots]nodeID
}

func (g *edgeGroup) freeSlots() uint64 { return ^g.tags & highBits }

// firstSlot returns the lowest slot whose byte is marked in slots.
func firstSlot(slots uint64) int { return bits.TrailingZeros64(slots) / 8 % groupSlots }

const (
	groupSlots   = 8
	groupMaxLoad = 5 // on average; it leaves few groups full
)

// edgeHash combines a parent with the seeded hash of a word. A client can
// steer node ids but does not know the seed, so it cannot aim at a group.
func edgeHash(parent nodeID, wordHash uint64) uint32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint32(mix(wordHash, goldenRatio*(2*uint64(parent)+1)) >> 16)
}

// tagOf takes the tag from the hash's high bits. Its low bits pick the group.
func tagOf(hash uint32) byte { return byte(hash>>25) | 0x80 }

// candidates yields every node inserted with hash, and rarely another.
func (e *edgeTable) candidates(hash uint32) iter.Seq[nodeID] {
	return func(yield func(nodeID) bool) {
		mask := len(e.groups) - 1
		for i := int(hash) & mask; mask >= 0; i = (i + 1) & mask {
			g := &e.groups[i]
			for slots := equalBytes(g.tags, tagOf(hash)); slots != 0; slots &= slots - 1 {
				if !yield(g.ids[firstSlot(slots)]) {
					return
				}
			}
			if g.freeSlots() != 0 {
				return
			}
		}
	}
}

func (e *edgeTable) insert(hash uint32, id nodeID) {
	if e.len == len(e.groups)*groupMaxLoad {
		e.grow()
	}
	mask := len(e.groups) - 1
	i := int(hash) & mask
	for e.groups[i].freeSlots() == 0 {
		i = (i + 1) & mask
	}
	g := &e.groups[i]
	slot := firstSlot(g.freeSlots())
	g.tags |= uint64(tagOf(hash)) << (8 * slot)
	g.ids[slot], e.hashes[i][slot] = id, hash
	e.len++
}

func (e *edgeTable) grow() {
	old := *e
	groups := max(1, 2*len(old.groups))
	*e = edgeTable{groups: make([]edgeGroup, groups), hashes: make([][groupSlots]uint32, groups)}
	for i, g := range old.groups {
		for slot, id := range g.ids {
			if id != none {
				e.insert(old.hashes[i][slot], id)
			}
		}
	}
}
