package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
)

// StartLeveret runs a leveret binary, and returns once it accepts connections.
func StartLeveret(ctx context.Context, binary string, opts Options) (*Broker, error) {
	return start(ctx, "leveret", opts, func(ctx context.Context, b *Broker) error {
		p, err := b.spawn(nil, binary, "serve",
			"--data-dir", filepath.Join(b.dir, "data"),
			"--listen", "127.0.0.1:0",
			"--http-listen", "127.0.0.1:0",
			"--log-format", "json")
		if err != nil {
			return err
		}
		return p.await(ctx, func() bool {
			addr := readyAddress(p.output())
			b.URL, b.PID = guestURL(addr), p.pid
			return addr != ""
		})
	})
}

// readyAddress finds the AMQP address in Leveret's log. It is empty until the
// broker is ready.
func readyAddress(log []byte) string {
	for line := range bytes.Lines(log) {
		var record struct{ Msg, AMQP string }
		if json.Unmarshal(line, &record) == nil && record.Msg == "ready" {
			return record.AMQP
		}
	}
	return ""
}
