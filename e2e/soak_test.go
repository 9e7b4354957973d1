package e2e

import (
	"cmp"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

const (
	// A soak has this many tides, in each of which a backlog comes and goes. Its
	// longest run of the broker starts at calmFrom, and lasts calmTides.
	soakTides = 20
	calmFrom  = 6
	calmTides = 10
	// maxPhase keeps the backlog's connections within connectionLifetime.
	maxPhase = time.Minute
)

// soakWorkloads returns loadgen's part of the load: nine tenths of the rate.
func soakWorkloads(t *testing.T, rate int) (mix []loadgen.Workload) {
	t.Helper()
	for name, tenths := range map[string]int{"durable": 2, "quorum": 1, "tx": 1, "kib": 2, "ttl": 1, "dead-letter": 1, "delayed": 1} {
		w, err := loadgen.Preset(name)
		must(t, err)
		w.Rate, w.Duration, w.Publishers = max(rate*tenths/10, 1), 1000*time.Hour, min(w.Publishers, 2)
		if w.Delay > 0 {
			w.Delay = 500 * time.Millisecond // so that every kill finds some waiting
		}
		if w.Delay > 0 || w.Reject {
			w.Persistent, w.Confirms, w.Ack = true, 500, loadgen.AckSingle
		}
		mix = append(mix, w)
	}
	return mix
}

// A soak is a broker under mixed load, which is killed now and then.
type soak struct {
	*broker
	start time.Time
	tide  time.Duration
	rate  int
	upTo  func(time.Duration) time.Duration

	publisher            crashPublisher
	ledgers              []*crashLedger
	published, recovered atomic.Uint64 // by loadgen
	samples              []sample
}

func TestMixedSoakLosesNothingAndDoesNotGrow(t *testing.T) {
	t.Parallel()
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("E2E_SOAK"), "3s"))
	must(t, err)
	s := &soak{
		broker: startBroker(t, "--memory-budget", "32MiB", "--journal-limit", "16MiB", "--gc-min-records", "100"),
		start:  time.Now(), tide: duration / soakTides, rate: numberFromEnv(t, "E2E_SOAK_RATE", 2000), upTo: crashTimes(t),
	}
	c := s.connect()
	for i, q := range crashQueues {
		if c.declareAs(q); i > 0 {
			c.bind(q, crashExchange, "")
		}
		s.ledgers = append(s.ledgers, &crashLedger{queue: q, delivered: map[crashMessage]bool{}, acked: map[crashMessage]bool{}})
	}

	var calm []sample
	kills := 0
	for ; (time.Since(s.start) < duration || calm == nil) && !t.Failed(); kills++ {
		if calm == nil && time.Since(s.start) >= calmFrom*s.tide {
			first := len(s.samples)
			s.runAndKill(calmTides * s.tide)
			calm = s.samples[first:]
		} else {
			s.runAndKill(s.tide/20 + s.upTo(s.upTo(2*s.tide)+1)) // mostly short
		}
	}
	for _, l := range s.ledgers {
		l.finish(s.connect(), []*crashPublisher{&s.publisher})
	}
	t.Logf("%d kills in %v; loadgen published %d messages, and collected %d confirmed ones after a kill; %d went through the backlog",
		kills, time.Since(s.start).Round(time.Second), s.published.Load(), s.recovered.Load(), len(s.publisher.confirmed))

	// A short soak is all warm-up, and so is the first fifth of a long one.
	judged := duration >= 2*time.Minute
	checkFlat(t, "the longest run", calm[len(calm)/5:], judged)
	checkFlat(t, "the whole soak", s.samples[len(s.samples)/5:], judged)
}

// runAndKill loads the broker for a while, kills it, starts it again, and waits
// until loadgen has had all that was confirmed to it.
func (s *soak) runAndKill(length time.Duration) {
	var runs, backlog sync.WaitGroup
	var killed atomic.Bool
	back, url := make(chan struct{}), s.uri.String()
	defer runs.Wait()
	defer close(back)
	for _, w := range soakWorkloads(s.t, s.rate) {
		runs.Go(func() {
			r, err := loadgen.Run(s.t.Context(), url, w, loadgen.Options{StallTimeout: patience, EndAtRestart: true, Restarted: func(cause error) (string, error) {
				if !killed.Load() {
					return "", cause
				}
				<-back
				return address(s.uri), nil
			}})
			if err != nil {
				s.t.Errorf("loadgen %s: %v", w.Name, err)
			}
			s.published.Add(r.Published)
			s.recovered.Add(r.Recovered)
		})
	}

	kill := sync.OnceFunc(func() {
		killed.Store(true)
		defer backlog.Wait()
		s.crash()
	})
	defer kill() // on a failure too, since only this ends the load
	for end := time.Now().Add(length); ; backlog.Wait() {
		clients := s.startPhase(&backlog)
		s.watch(min(time.Until(end), s.tide/2-time.Since(s.start)%(s.tide/2), maxPhase))
		if !time.Now().Before(end) || s.t.Failed() {
			break
		}
		for _, c := range clients {
			_ = c.conn.Close() // however it ends, the broker has first requeued what it held
		}
	}
	kill()
	if s.upTo(4) == 0 { // this kill is meant to fall within recovery
		s.spawn()
		time.Sleep(s.upTo(100 * time.Millisecond))
		s.crash()
	}
	s.broker.start()
}

// startPhase starts the backlog's publisher and, in the second half of a tide, its consumers.
func (s *soak) startPhase(load *sync.WaitGroup) (clients []*client) {
	if time.Since(s.start)%s.tide >= s.tide/2 {
		for _, l := range s.ledgers {
			c := s.connect()
			must(s.t, c.Qos(2000, 0, false))
			sub := c.consume(l.queue)
			l.previous, clients = [crashPublishers]crashMessage{}, append(clients, c)
			load.Go(func() { l.run(s.t, sub) })
		}
	}
	c, next := s.connect(), time.Now()
	load.Go(func() {
		s.publisher.run(c, func(m crashMessage) (string, string, amqp.Table) {
			next = next.Add(10 * time.Second / time.Duration(s.rate))
			time.Sleep(time.Until(next))
			return directOrFanned(m)
		}, func() {})
	})
	return append(clients, c)
}

// A sample is what the broker uses at one moment, in the order of gauges.
type sample [len(gauges)]float64

// gauges are what must stay flat. Each may rise by a fifth and its slack.
var gauges = [...]struct {
	name  string
	slack float64
}{{"RssAnon in MiB", 4}, {"descriptors", 2}, {"mappings", 4}, {"disk in MiB", 8}}

// watch takes samples for a while. Where there is no /proc, it has only the disk's.
func (s *soak) watch(length time.Duration) {
	pid, interval := s.cmd.Process.Pid, max(s.tide/40, 50*time.Millisecond)
	for end := time.Now().Add(length); ; {
		time.Sleep(min(time.Until(end), interval))
		use, _ := rig.UsageOf(pid)
		s.samples = append(s.samples, sample{
			float64(use.HeapBytes) / mib, float64(use.Descriptors), float64(use.Mappings), float64(s.diskUse()) / mib,
		})
		if !time.Now().Before(end) {
			return
		}
	}
}

// checkFlat compares the means of the two halves of some samples.
func checkFlat(t *testing.T, stretch string, samples []sample, judged bool) {
	t.Helper()
	half := len(samples) / 2
	for g, gauge := range gauges {
		var early, late, peak float64
		for i := range half {
			early, late = early+samples[i][g]/float64(half), late+samples[half+i][g]/float64(half)
			peak = max(peak, samples[i][g], samples[half+i][g])
		}
		report := t.Logf
		if judged && late > early*1.2+gauge.slack {
			report = t.Errorf
		}
		report("%s: %s went from %.1f to %.1f, with a peak of %.1f", stretch, gauge.name, early, late, peak)
	}
}
