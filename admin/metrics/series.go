package metrics

import (
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

const (
	prefix         = "rabbitmq_"
	detailedPrefix = "rabbitmq_detailed_"
	ownPrefix      = "leveret_"
)

// A series is one figure of a T.
type series[T any] struct {
	family     string // by which /metrics/detailed chooses it, if it does
	name, help string
	value      func(T) int64
}

func inFamilies[T any](list []series[T], families []string) []series[T] {
	if slices.Contains(families, queueFamily) {
		families = append(slices.Clip(families), consumerFamily)
	}
	return slices.DeleteFunc(slices.Clone(list), func(s series[T]) bool { return s.family == "" || !slices.Contains(families, s.family) })
}

// newFamily goes by Prometheus's convention for the names of counters, which RabbitMQ keeps to.
func newFamily(name, help string, samples ...*dto.Metric) *dto.MetricFamily {
	kind := dto.MetricType_GAUGE
	if strings.HasSuffix(name, "_total") {
		kind = dto.MetricType_COUNTER
	}
	return &dto.MetricFamily{Name: &name, Help: &help, Type: &kind, Metric: samples}
}

// newSample makes one for either type of family. Its labels are names and values in turn.
func newSample(value float64, labels ...string) *dto.Metric {
	sample := &dto.Metric{Gauge: &dto.Gauge{Value: &value}, Counter: &dto.Counter{Value: &value}}
	for pair := range slices.Chunk(labels, 2) {
		sample.Label = append(sample.Label, &dto.LabelPair{Name: &pair[0], Value: &pair[1]})
	}
	return sample
}

// sample adds one. Those of one name must come in a row.
func (s *Scrape) sample(name, help string, value float64, labels ...string) {
	if len(s.families) == 0 || s.families[len(s.families)-1].GetName() != name {
		s.families = append(s.families, newFamily(name, help))
	}
	last := s.families[len(s.families)-1]
	last.Metric = append(last.Metric, newSample(value, labels...))
}

func emit[T any](out *Scrape, prefix string, of T, lists ...[]series[T]) {
	for _, s := range slices.Concat(lists...) {
		out.sample(prefix+s.name, s.help, float64(s.value(of)))
	}
}
