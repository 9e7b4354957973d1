package metrics

import (
	"strconv"

	dto "github.com/prometheus/client_model/go"

	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/journal"
)

var ownSeries = []series[*node]{
	{"", "journal_bytes", "What a recovery would replay.", func(n *node) int64 { return n.storage.Journal.LiveBytes }},
	{"", "checkpoints_total", "Checkpoints, which shorten the journal.", func(n *node) int64 { return int64(n.storage.Checkpoints) }},
	{"", "spilled_bytes_total", "What queues have written to segments.", func(n *node) int64 { return int64(n.storage.SpilledBytes) }},
	{"", "damage_reports_total", "Reports of stored data that could not be read.", func(n *node) int64 { return int64(n.storage.Damages) }},
	{"", "memory_budget_bytes", "The memory budget.", func(n *node) int64 { return n.memory.Budget }},
	{"", "memory_used_bytes", "What is in use of the memory budget.", func(n *node) int64 { return n.memory.Total }},
}

// emitOwn emits what RabbitMQ has no name for.
func (n *node) emitOwn(out *Scrape) {
	out.sample(ownPrefix+"build_info", "The release of Leveret.", 1, "version", n.Version)
	emit(out, ownPrefix, n, ownSeries)
	out.histogram("journal_sync_seconds", "The time of each sync of the journal.", &n.storage.Journal.SyncMicros, 1e6)
	out.histogram("journal_batch_bytes", "The size of each write to the journal.", &n.storage.Journal.BatchBytes, 1)
	out.copies("gc", "without their dead records", n.storage.GC)
	out.copies("compression", "to compress them", n.storage.Compression)
	for part, bytes := range map[string]int64{
		"tails": n.storage.TailBytes, "incoming_bodies": n.memory.Bodies, "unwritten_bodies": n.memory.Pinned,
		"transactions": n.memory.Transactions, "sessions": n.memory.Sessions, "topology": n.memory.Topology,
	} {
		out.sample(ownPrefix+"memory_part_bytes", "Some uses of the memory budget.", float64(bytes), "part", part)
	}
	for i, busy := range n.LoopsBusy {
		out.sample(ownPrefix+"loop_busy_seconds_total", "The time that an event loop has spent on batches.",
			busy.Seconds(), "loop", strconv.Itoa(i))
	}
}

func (s *Scrape) copies(name, why string, c segment.Copies) {
	name, why = ownPrefix+name, " segments "+why+"."
	s.sample(name+"_segments_total", "Copies of"+why, float64(c.Count))
	s.sample(name+"_freed_bytes_total", "Space freed by copying"+why, float64(c.FreedBytes))
	s.sample(name+"_seconds_total", "Time spent copying"+why, c.Duration.Seconds())
}

// histogram emits one whose values are in units of which perUnit make Prometheus's.
func (s *Scrape) histogram(name, help string, h *journal.Histogram, perUnit float64) {
	sample, count := &dto.Histogram{SampleSum: new(float64(h.Sum) / perUnit)}, uint64(0)
	for i, n := range h.Counts {
		if count += n; i < len(h.Counts)-1 { // the encoder adds the one without a bound
			sample.Bucket = append(sample.Bucket, &dto.Bucket{UpperBound: new(float64(uint64(1)<<i) / perUnit), CumulativeCount: new(count)})
		}
	}
	sample.SampleCount = &count
	family := newFamily(ownPrefix+name, help, &dto.Metric{Histogram: sample})
	family.Type, s.families = dto.MetricType_HISTOGRAM.Enum(), append(s.families, family)
}
