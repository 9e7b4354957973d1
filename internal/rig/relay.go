package rig

import (
	"context"
	"regexp"
)

var relayURL = regexp.MustCompile(`(relay://\S+)\n`)

// StartRelay runs the wire-limit relay of a loadgen binary, and returns once it
// accepts connections.
func StartRelay(ctx context.Context, loadgen string, opts Options) (*Broker, error) {
	return start(ctx, "relay", opts, func(ctx context.Context, b *Broker) error {
		p, err := b.spawn(nil, loadgen, "relay", "--listen", "127.0.0.1:0")
		if err != nil {
			return err
		}
		return p.await(ctx, func() bool {
			found := relayURL.FindSubmatch(p.output())
			if found != nil {
				b.URL, b.PID = string(found[1]), p.pid
			}
			return found != nil
		})
	})
}
