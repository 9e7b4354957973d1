package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
)

// StartLeveret runs a leveret binary, and returns once it accepts connections.
func StartLeveret(ctx context.Context, binary string, opts Options) (*Broker, error) {
	return start(ctx, "leveret", opts, func(ctx context.Context, b *Broker) error {
		args := []string{
			"serve",
			"--data-dir", b.DataDir(),
			"--listen", "127.0.0.1:0",
			"--http-listen", "127.0.0.1:0",
			"--log-format", "json",
		}
		if opts.TLS {
			args = append(args, "--tls-listen", "127.0.0.1:0",
				"--tls-cert", b.certificate.CertFile, "--tls-key", b.certificate.KeyFile)
		}
		p, err := b.spawn(nil, binary, append(args, strings.Fields(opts.Flags)...)...)
		if err != nil {
			return err
		}
		return p.await(ctx, func() bool {
			record, ready := findReady(p.output())
			b.URL, b.PID = guestURL("amqp", record.AMQP)+"/", p.pid
			b.HTTPURL = guestURL("http", record.HTTP)
			b.MetricsURL = b.HTTPURL + "/metrics"
			if opts.TLS {
				b.TLSURL = guestURL("amqps", record.AMQPS) + "/"
			}
			return ready
		})
	})
}

// A readyRecord is the line of Leveret's log that gives its addresses.
type readyRecord struct{ Msg, AMQP, AMQPS, HTTP string }

func findReady(log []byte) (readyRecord, bool) {
	for line := range bytes.Lines(log) {
		var record readyRecord
		if json.Unmarshal(line, &record) == nil && record.Msg == "ready" {
			return record, true
		}
	}
	return readyRecord{}, false
}
