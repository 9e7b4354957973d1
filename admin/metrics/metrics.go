// Package metrics turns a broker's figures into Prometheus's text format, under
// RabbitMQ's names where they mean the same. It counts nothing itself.
//
// It uses the data model and the encoder of Prometheus's client, and not its registry:
// that package imports expvar, which would have any program that embeds a broker
// serve its command line from http.DefaultServeMux.
package metrics

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/leveretmq/leveret/broker"
)

// A Process is what the broker does not know of itself, at one moment.
type Process struct {
	Name, Cluster            string
	Version, RabbitMQVersion string
	Uptime                   time.Duration
	OpenFiles, MaxFiles      int64
	// Full says that a new client would be turned away.
	Full bool
	// LoopsBusy is how long each event loop has worked.
	LoopsBusy []time.Duration
}

// A Scrape is a copy of the figures, so serving it to a slow client holds up nothing.
type Scrape struct {
	families []*dto.MetricFamily
	tables   []*table
}

// Aggregated has the same series however many queues there are.
func Aggregated(b *broker.Broker, p Process) *Scrape {
	n, s := readNode(b, p), new(Scrape)
	n.identify(s, "aggregated")
	emit(s, prefix, n, nodeSeries, channelSeries)
	emit(s, prefix, object{&n.Counts, &n.Stock}, queueSeries)
	n.emitOwn(s)
	emitRuntime(s)
	return s
}

// PerObject has the series of each queue and exchange in place of their sums.
func PerObject(b *broker.Broker, p Process) *Scrape {
	n, s := readNode(b, p), new(Scrape)
	n.identify(s, "per-object")
	emit(s, prefix, n, nodeSeries)
	n.emitOwn(s)
	emitRuntime(s)
	s.tables = readTables(b, prefix, slices.Concat(queueSeries, queueOnlySeries), exchangeSeries, nil)
	return s
}

// Detailed has only some of RabbitMQ's families, and only the objects of some virtual
// hosts unless there is none. Like RabbitMQ it passes over a name that it does not
// know, which would otherwise cost a scraper the other families.
func Detailed(b *broker.Broker, p Process, families, vhosts []string) *Scrape {
	n, s := readNode(b, p), new(Scrape)
	n.identify(s, "detailed")
	emit(s, detailedPrefix, n, inFamilies(nodeSeries, families))
	queues := inFamilies(slices.Concat(queueSeries, queueOnlySeries), families)
	s.tables = readTables(b, detailedPrefix, queues, inFamilies(exchangeSeries, families), vhosts)
	return s
}

// ServeHTTP implements http.Handler.
func (s *Scrape) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		if s.write(w) != nil {
			panic(http.ErrAbortHandler) // so that the client does not take it for whole
		}
	})).ServeHTTP(w, r)
}

func (s *Scrape) write(w io.Writer) error {
	out := bufio.NewWriterSize(w, 32<<10)
	for _, family := range s.families {
		if _, err := expfmt.MetricFamilyToText(out, family); err != nil {
			return err
		}
	}
	for _, t := range s.tables {
		if err := t.write(out); err != nil {
			return err
		}
	}
	return out.Flush()
}
