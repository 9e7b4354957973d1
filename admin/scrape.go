package admin

import (
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/leveretmq/leveret/admin/metrics"
)

// maxScrapers is the most connections to a server that has only the metrics.
const maxScrapers = 16

var metricsRoutes = []route{
	{path: "/metrics", who: monitor, methods: methods{"GET": scrapeAggregated}},
	{path: "/metrics/per-object", who: monitor, methods: methods{"GET": scrapePerObject}},
	{path: "/metrics/detailed", who: monitor, methods: methods{"GET": scrapeDetailed}},
}

// StartMetrics is Start for a server that has only the metrics, and asks for no login.
func StartMetrics(listener net.Listener, logger *slog.Logger) *Server {
	s := &Server{logger: logger, maxConnections: maxScrapers}
	return s.start(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, s.serveMetrics) }))
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *request) (reply, error) {
	for i := range metricsRoutes {
		if rt := &metricsRoutes[i]; rt.path != r.http.URL.Path {
			continue
		} else if r.http.Method == http.MethodGet || r.http.Method == http.MethodHead {
			return s.withBroker(r, func() (reply, error) { return rt.methods[http.MethodGet](r) })
		}
		w.Header().Set("Allow", "HEAD, GET")
		return reply{status: http.StatusMethodNotAllowed}, nil
	}
	return reply{}, errNotFound
}

func (n *Node) process() metrics.Process {
	p := metrics.Process{
		Name: nodeName, Cluster: clusterName, Version: n.Version, RabbitMQVersion: n.RabbitMQVersion, Uptime: time.Since(n.Started),
		OpenFiles: openFiles(), MaxFiles: int64(maxFiles()), Full: n.Full != nil && n.Full(),
	}
	if n.LoopsBusy != nil {
		p.LoopsBusy = n.LoopsBusy()
	}
	return p
}

func scrapeAggregated(r *request) (reply, error) {
	return found(metrics.Aggregated(r.broker, r.server.node.process())), nil
}

func scrapePerObject(r *request) (reply, error) {
	if err := r.beginBulk(); err != nil {
		return reply{}, err
	}
	return found(metrics.PerObject(r.broker, r.server.node.process())), nil
}

func scrapeDetailed(r *request) (reply, error) {
	if err := r.beginBulk(); err != nil {
		return reply{}, err
	}
	return found(metrics.Detailed(r.broker, r.server.node.process(), r.query["family"], r.query["vhost"])), nil
}
