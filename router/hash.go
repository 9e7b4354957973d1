package router

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// maxWeight is the greatest weight of a binding to a [Hash].
const maxWeight = 1_000_000

// ParseWeight reads the binding key of a consistent-hash exchange, which is a
// weight from 1 to a million. Its errors are in RabbitMQ's words.
//
//nolint:staticcheck // The capital letters are RabbitMQ's.
func ParseWeight(key string) (int, error) {
	weight, err := strconv.Atoi(key) // out of range, it is the nearest int
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("The binding key must be an integer: %s", erlangText(key))
	case weight < 1:
		return 0, errors.New("The binding key must be greater than 0")
	case weight > maxWeight:
		return 0, fmt.Errorf("The binding key must be at most %d", maxWeight)
	}
	return weight, nil
}

// Hash routes each value to one destination, and gives the destinations shares
// of all values in proportion to their weights.
//
// It uses rendezvous hashing: every destination draws a number from its name
// and the value, and the best draw for its weight wins. So the choice depends
// on nothing but the names and weights, and a destination that comes or goes
// moves only its own share. A draw is one multiplication.
//
// Queues hold messages that earlier releases have routed, so a change to the
// draws would break the order of a key's messages at an upgrade.
type Hash struct {
	classes []weightClass               // by falling weight
	weights shrinkingMap[string, []int] // of each name's bindings
}

// weightClass holds the destinations of one weight, sorted by name.
type weightClass struct {
	weight  int
	seeds   []uint64 // apart from members, because Route reads them all
	members []hashMember
}

type hashMember struct {
	name string
	dest Dest
}

// NewHash returns a Hash with no bindings.
func NewHash() *Hash { return new(Hash) }

// Bind adds a binding, counted as by [Router], with a weight from
// [ParseWeight]. A name must stand for one Dest for as long as it is bound.
//
// As in RabbitMQ, several bindings of one destination do not add up. There the
// first one counts, and here the heaviest, which does not depend on their order.
func (r *Hash) Bind(name string, weight int, d Dest) {
	r.setWeights(hashMember{name, d}, append(slices.Clone(r.weights.entries[name]), weight))
}

// Unbind undoes one Bind. It does nothing if name is not bound with that weight.
func (r *Hash) Unbind(name string, weight int, d Dest) {
	weights := r.weights.entries[name]
	if i := slices.Index(weights, weight); i >= 0 {
		r.setWeights(hashMember{name, d}, slices.Concat(weights[:i], weights[i+1:]))
	}
}

func (r *Hash) setWeights(member hashMember, weights []int) {
	if old := r.weights.entries[member.name]; len(old) > 0 {
		r.leave(slices.Max(old), member.name)
	}
	if len(weights) == 0 {
		r.weights.delete(member.name)
		return
	}
	r.weights.put(member.name, weights)
	r.join(slices.Max(weights), member)
}

func (r *Hash) join(weight int, member hashMember) {
	i, ok := r.findClass(weight)
	if !ok {
		r.classes = slices.Insert(r.classes, i, weightClass{weight: weight})
	}
	c := &r.classes[i]
	j := c.findMember(member.name)
	c.members = slices.Insert(c.members, j, member)
	c.seeds = slices.Insert(c.seeds, j, oddHash([]byte(member.name)))
}

func (r *Hash) leave(weight int, name string) {
	i, _ := r.findClass(weight)
	c := &r.classes[i]
	j := c.findMember(name)
	c.members, c.seeds = shrink(slices.Delete(c.members, j, j+1)), shrink(slices.Delete(c.seeds, j, j+1))
	if len(c.members) == 0 {
		r.classes = shrink(slices.Delete(r.classes, i, i+1))
	}
}

func (r *Hash) findClass(weight int) (int, bool) {
	return slices.BinarySearchFunc(r.classes, weight, func(c weightClass, w int) int { return cmp.Compare(w, c.weight) })
}

func (c *weightClass) findMember(name string) int {
	i, _ := slices.BinarySearchFunc(c.members, name, func(m hashMember, n string) int { return cmp.Compare(m.name, n) })
	return i
}

// oddHash is odd so that multiplying by it maps different numbers to different ones.
func oddHash(b []byte) uint64 { return xxhash.Sum64(b) | 1 }

// Route adds to m the destination of value, unless nothing is bound. It does
// not keep value, and allocates only while m is still growing.
func (r *Hash) Route(value []byte, m *Matches) {
	if len(r.classes) == 0 {
		return
	}
	hash := oddHash(value)
	if len(r.classes) == 1 {
		d, _ := r.classes[0].lowestDraw(hash)
		m.Add(d)
		return
	}

	// A uniform draw u becomes the time -ln(1-u)/weight, which is exponential,
	// so its chance to be the least is in proportion to the weight. It is at
	// least u/weight, which spares most classes the logarithm.
	winner, least := Dest(0), math.Inf(1)
	for i := range r.classes {
		d, draw := r.classes[i].lowestDraw(hash)
		u, weight := float64(draw>>11)/(1<<53), float64(r.classes[i].weight)
		if u >= least*weight {
			continue
		}
		if time := -math.Log1p(-u) / weight; time < least {
			winner, least = d, time
		}
	}
	m.Add(winner)
}

func (c *weightClass) lowestDraw(hash uint64) (Dest, uint64) {
	winner, lowest := 0, uint64(math.MaxUint64)
	for i, seed := range c.seeds {
		if draw := seed * hash; draw < lowest {
			winner, lowest = i, draw
		}
	}
	return c.members[winner].dest, lowest
}
