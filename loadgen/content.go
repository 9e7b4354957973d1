package loadgen

// A content is a body that is arriving. Only its two ends are kept.
type content struct {
	size, received int
	head           [stampHeadBytes]byte
	tail           [stampTailBytes]byte
}

func (c *content) left() int { return c.size - c.received }

// absorb takes the next bytes of the body.
func (c *content) absorb(chunk []byte) {
	if c.received < stampHeadBytes {
		copy(c.head[c.received:], chunk)
	}
	if beforeTail := c.left() - stampTailBytes; beforeTail < len(chunk) {
		copy(c.tail[max(0, -beforeTail):], chunk[max(0, beforeTail):])
	}
	c.received += len(chunk)
}

// filler is how many of the next bytes lie between the two ends.
func (c *content) filler() int {
	if c.received < stampHeadBytes {
		return 0
	}
	return max(0, c.left()-stampTailBytes)
}
