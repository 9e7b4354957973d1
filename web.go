package leveret

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/leveretmq/leveret/admin"
	"github.com/leveretmq/leveret/server/amqp"
)

// startSites opens those of the listeners for HTTP that are asked for.
func (b *Broker) startSites(ctx context.Context, cfg Config) (sites []*admin.Server, _ error) {
	if cfg.HTTPListen != "" {
		web, err := b.startWeb(ctx, cfg)
		if err != nil {
			return nil, err
		}
		sites = append(sites, web)
	}
	if cfg.MetricsListen != "" {
		listener, err := listen(ctx, "metrics", cfg.MetricsListen)
		if err != nil {
			return nil, err
		}
		web := admin.StartMetrics(listener, cfg.Logger)
		sites, b.stops, b.metricsAddr = append(sites, web), append(b.stops, web.Close), listener.Addr()
		b.noteListener("http/prometheus", b.metricsAddr, nil)
	}
	return sites, nil
}

// startWeb opens the HTTP listener, which answers for liveness during recovery.
func (b *Broker) startWeb(ctx context.Context, cfg Config) (web *admin.Server, err error) {
	var secure *tls.Config
	protocol := "http"
	if cfg.TLS.HTTP {
		// Clients of the API log in by password, so none is asked for a certificate.
		if secure, err = loadCertificates(TLSConfig{CertFile: cfg.TLS.CertFile, KeyFile: cfg.TLS.KeyFile}, cfg.Logger); err != nil {
			return nil, err
		}
	}
	listener, err := listen(ctx, "HTTP", cfg.HTTPListen)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		listener, protocol = tls.NewListener(listener, secure), "https"
	}
	web, b.httpAddr = admin.Start(listener, cfg.Logger), listener.Addr()
	b.stops = append(b.stops, web.Close)
	b.noteListener(protocol, b.httpAddr, secure)
	return web, nil
}

// noteListener adds an address, unless it is nil, to what the API says of the process.
func (b *Broker) noteListener(protocol string, addr net.Addr, secure *tls.Config) {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return
	}
	l := admin.Listener{Protocol: protocol, Address: tcp.AddrPort()}
	if secure != nil {
		l.Expiry = func() time.Time {
			current, _ := secure.GetConfigForClient(nil) // it keeps the last good one
			return current.Certificates[0].Leaf.NotAfter
		}
	}
	b.node.Listeners = append(b.node.Listeners, l)
}

func (b *Broker) describe(cfg Config, secure *tls.Config, began time.Time) {
	b.noteListener("amqp", b.addr, nil)
	b.noteListener("amqp/ssl", b.tlsAddr, secure)
	b.node.Version, b.node.RabbitMQVersion, b.node.DataDir, b.node.Started = Version(), amqp.CompatibleVersion, cfg.DataDir, began
}
