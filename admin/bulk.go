package admin

import "context"

// maxBulky requests may hold much memory at once: a large body, a whole list, an
// export, or messages. Others of those kinds wait for their turn.
const maxBulky = 4

// beginBulk waits for the request's turn, which lasts until it has been answered.
func (r *request) beginBulk() error {
	if r.bulky {
		return nil
	}
	select {
	case r.server.bulk <- struct{}{}:
		r.bulky = true
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

func (r *request) endBulk() {
	if r.bulky {
		<-r.server.bulk
		r.bulky = false
	}
}
