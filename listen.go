package leveret

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/leveretmq/leveret/admin"
	"github.com/leveretmq/leveret/server"
	"github.com/leveretmq/leveret/server/amqp"
)

// serve opens the AMQP listeners, and starts the server on them.
func (b *Broker) serve(ctx context.Context, cfg Config, front server.Config) (err error) {
	if cfg.Listen != Off {
		if front.Listener, err = listen(ctx, "AMQP", cfg.Listen); err != nil {
			return err
		}
		b.addr = front.Listener.Addr()
	}
	if cfg.TLS.Listen != "" {
		if front.TLSListener, err = listen(ctx, "TLS", cfg.TLS.Listen); err != nil {
			if front.Listener != nil {
				_ = front.Listener.Close()
			}
			return err
		}
		b.tlsAddr = front.TLSListener.Addr()
	}
	running, err := server.Start(front)
	if err == nil {
		b.stops, b.node.Full, b.node.LoopsBusy = append(b.stops, running.Close), running.Full, running.LoopsBusy
	}
	return err
}

func addrText(addr net.Addr) string {
	if addr == nil {
		return ""
	}
	return addr.String()
}

func listen(ctx context.Context, protocol, address string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // the loops use the socket as plain TCP
	listener, err := config.Listen(ctx, "tcp", address)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen for %s on %s: %w", protocol, address, failure.Err)
	}
	return listener, err
}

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

// describe completes what the API says of the process.
func (b *Broker) describe(cfg Config, secure *tls.Config, began time.Time) {
	b.noteListener("amqp", b.addr, nil)
	b.noteListener("amqp/ssl", b.tlsAddr, secure)
	b.node.Version, b.node.RabbitMQVersion, b.node.DataDir, b.node.Started = Version(), amqp.CompatibleVersion, cfg.DataDir, began
}
