package segment

import (
	"github.com/leveretmq/leveret/segment/buffer"
)

const (
	// Copies of small records share buffers of up to maxCopyBytes.
	maxCopyBytes = 64 << 10
	// Consecutive records are copied in runs of up to maxRunBytes, if at least
	// minRunRecords fit.
	maxRunBytes   = 16 << 10
	minRunRecords = 64
)

// A copySpace takes records out of mappings. The file may be cut short at any time,
// after which its pages fault and the rest of its last one reads as zeros. So it is
// the copy that is verified, and only the copy is used.
type copySpace struct {
	buf *buffer.Buffer
	// The latest copy is run, at the end of buf, of the bytes of view at from.
	run  []byte
	view *view
	from int
	next int // the offset after the latest record
}

// intactAt is view.intactAt, with a copy in c.buf for its result.
func (c *copySpace) intactAt(v *view, offset int) (r record) {
	if c.view == v && offset >= c.from {
		r = checkedRecordAt(c.run[min(offset-c.from, len(c.run)):], 0)
	}
	if r == nil {
		ahead := 0
		if c.view == v && offset == c.next {
			ahead = min(4*len(c.run), maxRunBytes)
		}
		// A fault may have been past the record.
		if c.copyRun(v, offset, ahead) || c.copyRun(v, offset, 0) {
			r = checkedRecordAt(c.run, 0)
		}
	}
	c.next = offset + len(r)
	return r
}

func (c *copySpace) copyRun(v *view, offset, ahead int) bool {
	c.run, c.view, c.from = nil, v, offset
	return guard(func() {
		size := len(framedRecordAt(v.buf.B, offset))
		if size == 0 {
			return
		} else if size <= maxRunBytes/minRunRecords {
			size = min(max(size, ahead), len(v.buf.B)-offset)
		}
		if c.buf == nil {
			c.buf = v.log.store.cfg.Pool.Get(size)
		} else if full := c.buf; full.Room() < size {
			c.buf = v.log.store.cfg.Pool.Get(max(size, min(4*len(full.B), maxCopyBytes)))
			full.Release()
		}
		c.buf.B = append(c.buf.B, v.buf.B[offset:offset+size]...)
		c.run = c.buf.B[len(c.buf.B)-size:]
	})
}

func (c *copySpace) release() {
	if c.buf != nil {
		c.buf.Release()
		*c = copySpace{}
	}
}
