package migrate

import "sync"

// Progress tells another goroutine how a migration is going.
type Progress struct {
	mu           sync.Mutex
	step         string
	moved, total int64
	warnings     []string
}

// Read returns what is being done, how many messages have been moved, and of how
// many so far as is known.
func (p *Progress) Read() (step string, moved, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.step, p.moved, p.total
}

// Warnings returns those that have come up since the last call.
func (p *Progress) Warnings() (warnings []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	warnings, p.warnings = p.warnings, nil
	return warnings
}

func (p *Progress) warn(warning string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, warning)
}

func (p *Progress) setStep(step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step = step
}

// expect says how many messages are still to come, and returns how many have.
func (p *Progress) expect(more int64) (moved int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total = p.moved + more
	return p.moved
}

func (p *Progress) add(moved int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved += moved
}
