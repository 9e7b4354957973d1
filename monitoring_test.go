package leveret

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	amqp "github.com/rabbitmq/amqp091-go"
)

// fetch makes a call, which is a method and a path, with a login that is empty or "name:password@".
func fetch(t *testing.T, login string, addr net.Addr, call, body string) (status int, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+login+addr.String()+path, strings.NewReader(body))
	must(t, err)
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func hasStatus(t *testing.T, login string, addr net.Addr, call string, want int) (answer string) {
	t.Helper()
	status, answer := fetch(t, login, addr, call, "")
	if status != want {
		t.Errorf("%s as %q: got %d %.200s, want %d", call, login, status, answer, want)
	}
	return answer
}

func startMonitored(t *testing.T, cfg Config) *Broker {
	cfg.Temporary, cfg.HTTPListen, cfg.MetricsListen, cfg.Logger = cfg.DataDir == "", anyPort, anyPort, silent
	b, err := Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

// scrape returns each sample by its name and the values of its labels, with spaces
// between them. A histogram gives its count.
func scrape(t *testing.T, b *Broker, path string) map[string]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(hasStatus(t, "", b.MetricsAddr(), "GET "+path, 200)))
	must(t, err)
	samples := make(map[string]float64)
	for name, family := range families {
		if (family.GetType() == dto.MetricType_COUNTER) != strings.HasSuffix(name, "_total") {
			t.Errorf("%s is a %v", name, family.GetType())
		}
		for _, m := range family.GetMetric() {
			key := []string{name}
			for _, label := range m.GetLabel() {
				key = append(key, label.GetValue())
			}
			if _, twice := samples[strings.Join(key, " ")]; twice {
				t.Errorf("%q is there twice", key)
			}
			samples[strings.Join(key, " ")] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return samples
}

// awaitSamples waits because a loop shows its counts only at the end of a batch.
func awaitSamples(t *testing.T, b *Broker, path string, want map[string]float64) map[string]float64 {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		samples, wrong := scrape(t, b, path), []string(nil)
		for key, value := range want {
			if got, there := samples[key]; !there || got != value {
				wrong = append(wrong, fmt.Sprintf("%q is %v (there: %v), want %v", key, got, there, value))
			}
		}
		if wrong == nil {
			return samples
		} else if time.Now().After(deadline) {
			t.Fatal(path, wrong)
		}
	}
}

func openChannel(t *testing.T, url string) *amqp.Channel {
	conn, err := amqp.Dial(url)
	must(t, err)
	ch, err := conn.Channel()
	must(t, err)
	return ch
}

func TestMetricsCountWhatOneBrokerDid(t *testing.T) {
	leaveNothing(t)
	b, other := startMonitored(t, Config{DataDir: t.TempDir(), Loops: 1, MemoryBudget: 32 << 20}), startMonitored(t, Config{})
	_, _, err := work(b.URL(), []byte("a"), []byte("bb"), []byte("ccc"), []byte("dddd"), []byte("eeeee"))
	must(t, err)
	ch := openChannel(t, b.URL())
	for _, autoAck := range []bool{true, false, false} {
		_, _, err = ch.Get("jobs", autoAck)
		must(t, err)
	}
	must(t, ch.Ack(2, false))
	must(t, ch.Publish("", "nowhere", false, false, amqp.Publishing{}))

	host, err := os.Hostname()
	must(t, err)
	samples := awaitSamples(t, b, "/metrics", map[string]float64{
		"rabbitmq_identity_info leveret@localhost leveret@" + host + " aggregated": 1,

		"rabbitmq_global_messages_received_total": 6, "rabbitmq_global_messages_received_confirm_total": 5,
		"rabbitmq_global_messages_confirmed_total": 5, "rabbitmq_global_messages_routed_total": 5,
		"rabbitmq_global_messages_unroutable_dropped_total": 1, "rabbitmq_global_messages_unroutable_returned_total": 0,
		"rabbitmq_global_messages_delivered_total": 3, "rabbitmq_global_messages_acknowledged_total": 1,
		"rabbitmq_global_messages_delivered_get_manual_ack_total": 2, "rabbitmq_global_messages_delivered_get_auto_ack_total": 1,
		"rabbitmq_queue_messages_ready": 2, "rabbitmq_queue_messages_unacked": 1, "rabbitmq_queue_messages_bytes": 12,
		"rabbitmq_connections": 2, "rabbitmq_channels": 2, "rabbitmq_queues": 1, "rabbitmq_queues_created_total": 1,
		"rabbitmq_resident_memory_limit_bytes": 32 << 20, "rabbitmq_disk_space_available_limit_bytes": DefaultDiskFloor,
		"rabbitmq_alarms_memory_used_watermark": 0, "leveret_damage_reports_total": 0,
	})
	for _, key := range []string{
		"leveret_journal_sync_seconds", "leveret_journal_batch_bytes", "leveret_loop_busy_seconds_total 0",
		"leveret_memory_part_bytes topology", "rabbitmq_process_open_fds", "rabbitmq_disk_space_available_bytes", "go_goroutines",
	} {
		if samples[key] <= 0 {
			t.Errorf("%s is %v", key, samples[key])
		}
	}
	awaitSamples(t, b, "/metrics/per-object", map[string]float64{
		"rabbitmq_queue_messages_ready / jobs": 2, "rabbitmq_queue_messages_unacked_bytes / jobs": 3, "rabbitmq_queue_messages_acked_total / jobs": 1,
		"rabbitmq_queue_exchange_messages_published_total / jobs": 5, "rabbitmq_exchange_messages_published_total / ": 6,
		"rabbitmq_global_messages_received_total": 6, "rabbitmq_alarms_file_descriptor_limit": 0,
	})
	awaitSamples(t, other, "/metrics", map[string]float64{"rabbitmq_global_messages_received_total": 0, "rabbitmq_queues": 0})
}

func TestDetailedMetricsHaveOnlyWhatWasAskedFor(t *testing.T) {
	b := startMonitored(t, Config{VHosts: []string{"a", "b", "c"}})
	for _, vhost := range []string{"a", "b", "c"} {
		hasStatus(t, "guest:guest@", b.HTTPAddr(), "PUT /api/queues/"+vhost+"/q", 201)
	}
	for query, want := range map[string][]string{
		"":                            nil,
		"family=ra_metrics&family=":   nil,
		"family=queue_consumer_count": {"queue_consumers a q", "queue_consumers b q", "queue_consumers c q"},
		"family=queue_consumer_count&vhost=c&vhost=a&vhost=a&vhost=none": {"queue_consumers a q", "queue_consumers c q"},
		"family=queue_consumer_count&family=queue_metrics&vhost=b": {
			"queue_consumers b q", "queue_messages_bytes b q", "queue_messages_ready_bytes b q", "queue_messages_unacked_bytes b q",
		},
		"family=node_coarse_metrics": {"process_resident_memory_bytes", "process_open_fds", "disk_space_available_bytes"},
	} {
		samples := scrape(t, b, "/metrics/detailed?"+query)
		const always = 5 // the identity, the build and the alarms
		if len(samples) != len(want)+always {
			t.Errorf("%s: got %v", query, samples)
		}
		for _, key := range want {
			if _, there := samples["rabbitmq_detailed_"+key]; !there {
				t.Errorf("%s: %s is missing", query, key)
			}
		}
	}
}

func TestNoNameBreaksAScrape(t *testing.T) {
	b := startMonitored(t, Config{VHosts: []string{"v\"\n\\"}})
	hasStatus(t, "guest:guest@", b.HTTPAddr(), "PUT /api/queues/v%22%0A%5C/q", 201)
	ch, want := openChannel(t, b.URL()), map[string]float64{"rabbitmq_queue_messages v\"\n\\ q": 0}
	for name, label := range map[string]string{
		`"} 1 # \`: `"} 1 # \`, "é\t\x00": "é\t\x00", "\uFFFD": "\uFFFDEF\uFFFDBF\uFFFDBD",
	} {
		_, err := ch.QueueDeclare(name, true, false, false, false, nil)
		must(t, err)
		want["rabbitmq_queue_messages / "+label] = 0
	}
	awaitSamples(t, b, "/metrics/per-object", want)
}

func TestWhoMayScrapeAndProfile(t *testing.T) {
	b := startMonitored(t, Config{})
	for _, tag := range []string{"management", "monitoring"} {
		fetch(t, "guest:guest@", b.HTTPAddr(), "PUT /api/users/"+tag, `{"password":"p","tags":"`+tag+`"}`)
	}
	for _, call := range []string{"GET /metrics", "GET /metrics/per-object", "GET /metrics/detailed"} {
		for login, status := range map[string]int{"": 401, "management:p@": 401, "monitoring:p@": 200} {
			hasStatus(t, login, b.HTTPAddr(), call, status)
		}
	}
	for _, path := range []string{"", "heap", "goroutine?debug=1", "profile?seconds=1", "trace", "mutex", "block"} {
		hasStatus(t, "", b.HTTPAddr(), "GET /debug/pprof/"+path, 401)
		hasStatus(t, "monitoring:p@", b.HTTPAddr(), "GET /debug/pprof/"+path, 401)
	}
	const gzip = "\x1f\x8b"
	for path, part := range map[string]string{"": `"heap"`, "heap": gzip, "goroutine?debug=1": "goroutine profile", "profile?seconds=1": gzip} {
		if got := hasStatus(t, "guest:guest@", b.HTTPAddr(), "GET /debug/pprof/"+path, 200); !strings.Contains(got, part) {
			t.Errorf("%s: got %.50q", path, got)
		}
	}
	hasStatus(t, "guest:guest@", b.HTTPAddr(), "GET /debug/pprof/block?seconds=1", 200)
	if waits, _ := runtime.BlockProfile(nil); waits == 0 {
		t.Error("no wait was recorded")
	}
	for path, status := range map[string]int{"mutex?seconds=0": 400, "nothing": 404, "heap?seconds=1": 400, "profile?seconds=301": 400, "trace?seconds=0": 400} {
		hasStatus(t, "guest:guest@", b.HTTPAddr(), "GET /debug/pprof/"+path, status)
	}
	for _, path := range []string{"/", "/api/overview", "/debug/pprof/heap", "/metrics/../api/users"} {
		hasStatus(t, "guest:guest@", b.MetricsAddr(), "GET "+path, 404)
	}
	hasStatus(t, "", b.MetricsAddr(), "POST /metrics", 405)
}

// probed checks a health path, whose answer is so plain that it can hold no name.
func probed(t *testing.T, b *Broker, path string, status int) {
	t.Helper()
	want := map[int]string{200: `{"status":"ok"}`, 503: `{"status":"failed"}`}[status]
	if got := hasStatus(t, "", b.HTTPAddr(), "GET /health/"+path, status); got != want {
		t.Errorf("%s: got %s", path, got)
	}
}

// A logHook stops whoever logs until it has returned.
type logHook func(line string)

func (h logHook) Write(line []byte) (int, error) {
	h(string(line))
	return len(line), nil
}

func TestABrokerIsLiveButNotReadyWhileItsDataIsOpened(t *testing.T) {
	b, probes := &Broker{failed: make(chan struct{})}, 0
	cfg, err := Config{
		Temporary: true, HTTPListen: anyPort, MetricsListen: anyPort, Definitions: filepath.Join(t.TempDir(), "definitions.json"),
		Logger: slog.New(slog.NewTextHandler(logHook(func(line string) {
			if strings.Contains(line, "imported definitions") { // which is part of the opening
				probes++
				probed(t, b, "live", 200)
				probed(t, b, "ready", 503)
				hasStatus(t, "", b.MetricsAddr(), "GET /metrics", 503)
			}
		}), nil)),
	}.resolve()
	must(t, err)
	must(t, os.WriteFile(cfg.Definitions, []byte(`{"vhosts": [{"name": "secret"}]}`), 0o600))
	defer func() { must(t, b.stop()) }()
	must(t, b.start(t.Context(), cfg))
	if probed(t, b, "ready", 200); probes != 1 {
		t.Errorf("probed %d times", probes)
	}
}

func TestADiskAlarmFailsNeitherLivenessNorReadiness(t *testing.T) {
	b := startMonitored(t, Config{DataDir: t.TempDir(), DiskFloor: 1 << 60})
	awaitSamples(t, b, "/metrics", map[string]float64{"rabbitmq_alarms_free_disk_space_watermark": 1})
	hasStatus(t, "guest:guest@", b.HTTPAddr(), "GET /api/health/checks/alarms", 503)
	probed(t, b, "live", 200)
	probed(t, b, "ready", 200)
}
