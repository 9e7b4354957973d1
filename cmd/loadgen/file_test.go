package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/campaign"
	"github.com/leveretmq/leveret/loadgen/report"
)

func oneWorkload(keys string) string {
	return oneLeveret + "[[group]]\nname = 'g'\n[[group.workload]]\n" + strings.ReplaceAll(keys, "; ", "\n")
}

func oneBroker(keys string) string {
	return "group = [{ name = 'g', family = 'core' }]\nbroker = [{ name = 'a', start = 'leveret' }, { name = 'b', " + keys + " }]"
}

var mistakes = map[string]string{
	"":                               "[[broker]]",
	"repeat = 3":                     `c.toml:1: unknown key "repeat"`,
	"\nrepeats = 'x'":                "c.toml:2: the string here must be an integer",
	"title = “a”":                    "curly",
	oneLeveret:                       "nothing is left to run",
	"#" + strings.Repeat(" ", 1<<20): "at most 1024 KiB",

	oneLeveret + "group = [{ name = 'g', family = 'core', repeats = 0 }]":                        "repeats must be from 1 to 100",
	oneLeveret + "group = [{ name = 'g', family = 'all' }]":                                      `not "all"`,
	oneLeveret + "group = [{ name = 'a b', family = 'core' }]":                                   "name must be",
	oneLeveret + "group = [{ name = 'g', family = 'core', brokers = ['x'] }]":                    `no broker "x"`,
	oneLeveret + "group = [{ name = 'g', workload = [{ preset = 'kib' }, { preset = 'kib' }] }]": "used twice",

	oneWorkload("preset = 'kib'; size = 5"):                                         `c.toml:7: unknown key "group.workload.size"`,
	oneWorkload("name = 'x'"):                                                       "needs a preset",
	oneWorkload("preset = 'tiny'"):                                                  `no workload "tiny"`,
	oneWorkload("preset = 'kib'; set.sise = 5"):                                     `group "g": workload "kib": unknown setting "sise"`,
	oneWorkload("preset = 'kib'; set.help = true"):                                  `unknown setting "help"`,
	oneWorkload("preset = 'kib'; set.size = 'big'"):                                 `size: "big" is not a body size`,
	oneWorkload("preset = 'kib'; set.size = [16, 32]"):                              "go in a sweep",
	oneWorkload("preset = 'kib'; set.duration = 5"):                                 "duration",
	oneWorkload("preset = 'kib'; set.prefetch = 5"):                                 "prefetch needs",
	oneWorkload("preset = 'kib'; sweep.queues = [1, 0]"):                            "at kib/queues=0: queues must be",
	oneWorkload("preset = 'kib'; sweep.queues = [1, 1]"):                            "has 1 twice",
	oneWorkload("preset = 'kib'; sweep.queues = []"):                                "has no values",
	oneWorkload("preset = 'kib'; sweep.rate = [1, 2]; set.rate = 1"):                "both set and swept",
	oneWorkload("preset = 'kib'; sweep.rate = [" + strings.Repeat("1,", 257) + "]"): "at most 256 combinations",
	oneWorkload("preset = 'kib'; search.p99 = 5"):                                   "c.toml:7: the integer here must be a string in quotes",
	oneWorkload("preset = 'kib'; sweep.size = 16"):                                  "the integer here must be a list",
	oneWorkload("preset = 'kib'; target = 5"):                                       "the integer here must be a table",
	oneWorkload("preset = 'kib'; target.rate = '5x'"):                               "the string here must be a number",
	oneWorkload("preset = 'kib'; set.rate = 1e4"):                                   "rate must be a string, an integer, true or false\n",
	oneWorkload("preset = 'kib'; set.json = true"):                                  "`loadgen run -h`",
	oneWorkload("preset = 'kib'; search.max-rate = 5"):                              "p99 must be a time",
	oneWorkload("preset = 'kib'; target.rate = nan"):                                "target must be",
	oneWorkload("preset = 'kib'; restart = { by = 'kill', after = '1s' }"):          "needs persistent messages",
	oneWorkload("preset = 'durable'; restart = { by = 'hup', after = '1s' }"):       "kill or stop",
	oneWorkload("preset = 'durable'; restart = { by = 'kill', after = '20s' }"):     "before the run's end",

	oneBroker("native = true"):                                                        "give one of start, url and url-env",
	oneBroker("start = 'leveret', native = 'yes'"):                                    "the string here must be true or false",
	oneBroker("start = 'kafka'"):                                                      `not "kafka"`,
	oneBroker("start = 'rabbitmq'"):                                                   "give --rabbitmq",
	oneBroker("start = 'relay', native = true"):                                       "native and flags need",
	oneBroker("start = 'leveret', path = 'nowhere'"):                                  "no such file",
	oneBroker("url = 'http://user:secret@127.0.0.1'"):                                 "the URL must look like",
	oneBroker("url-env = 'LOADGEN_TEST_UNSET'"):                                       "set LOADGEN_TEST_UNSET",
	oneBroker("start = 'relay', override = [{ when.lasting = true, set.size = 16 }]"): `override 1: unknown setting "lasting"`,
	oneBroker("start = 'relay', override = [{ workloads = ['x'], set.size = 16 }]"):   `no workload "x"`,
}

func TestAMistakeInAFileIsNamedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	for text, want := range mistakes {
		code, stdout, got := invoke(t, newBench(t, text).args()...)
		if code != exitUsage || stdout != "" || strings.Count(got, "\n") != 1 || !strings.Contains(got, "c.toml") ||
			!strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%.300s\nexit code %d with %q, want %q", text, code, got, want)
		}
	}
}

func TestAMistakeInACampaignsFlagsIsNamed(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--groups=x":          `no group "x"`,
		"--workloads=x":       `no workload "x"`,
		"--brokers=x":         `no broker "x"`,
		"--repeats=101":       "repeats must be",
		"--duration=0s":       "duration must be positive",
		"--rabbitmq=/opt":     "there is none",
		"--broker-pid=1":      "needs --url",
		"-o r.pdf":            "must end in",
		"-o nowhere/r.json":   "no such file",
		"--dir=nowhere":       "no such file",
		"--url=amqp://broker": "can't be used together",
	} {
		code, _, got := invoke(t, newBench(t, oneWorkload("preset = 'kib'")).args(append(strings.Fields(args), "-q")...)...)
		if code != exitUsage || !strings.Contains(got, want) {
			t.Errorf("%s: exit code %d with %q, want %q", args, code, got, want)
		}
	}
}

func TestABrokersCPUsAreTriedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	args := slices.DeleteFunc(newBench(t, oneWorkload("preset = 'kib'")).args("--broker-cpus=first"), func(arg string) bool { return arg == "--no-pin" })
	if code, _, got := invoke(t, args...); code != exitUsage || !strings.Contains(got, "pin a to CPU first") {
		t.Errorf("exit code %d with %q", code, got)
	}
}

// entries plans a built-in campaign, and returns its entries by group/case/broker.
func entries(t *testing.T, name string, opts campaign.Options) map[string]*report.Entry {
	opts.Syntax, opts.Leveret = newFlagSyntax(), os.Args[0]
	plan, err := campaign.Load(name, opts)
	must(t, err)
	all := map[string]*report.Entry{}
	for _, g := range plan.Results.Groups {
		for _, c := range g.Cases {
			for _, e := range c.Entries {
				all[g.Name+"/"+c.Name+"/"+e.Broker] = e
			}
		}
	}
	return all
}

func TestRabbitMQGetsTheWorkloadThatDoesTheSameWork(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(prefix, "lib/rabbitmq/sbin/rabbitmq-server"), 0o700))
	all := entries(t, "full", campaign.Options{RabbitMQ: prefix})
	for name, want := range map[string]string{
		"core/durable-rpc/RabbitMQ": "quorum", "core/durable/RabbitMQ": "quorum, short lead", "core/durable/Leveret": "",
		"core/small/RabbitMQ": "", "features/quorum/RabbitMQ": "", "features/ttl/RabbitMQ": "short lead",
		"features/delayed/RabbitMQ": "TTL and dead-lettering, short lead",
	} {
		if got := all[name].Note; got != want {
			t.Errorf("%s has the note %q, want %q", name, got, want)
		}
	}
	for name, e := range all {
		w := e.Workload
		if e.Broker == "RabbitMQ" && (w.Persistent && w.QueueType != "quorum" || w.DelayBy == loadgen.DelayByExchange) {
			t.Errorf("%s is %+v", name, w)
		}
	}
	for _, w := range loadgen.CorePresets() {
		if e := all["core/"+w.Name+"/Leveret"]; e == nil || e.Target == (report.Target{}) || e.Workload.Duration != 4*time.Second {
			t.Errorf("%s is planned as %+v", w.Name, e)
		}
	}
}

func TestTheBuiltInCampaignsWorkWithLeveretAlone(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"quick", "full", "stress"} {
		for name, e := range entries(t, name, campaign.Options{Duration: new(7 * time.Second)}) {
			if e.Search.P99 > 0 && e.Workload.Rate != 0 {
				t.Errorf("the search %s would be judged as a run at %d a second", name, e.Workload.Rate)
			}
			fixed := e.Restart != "" || e.Workload.Backlog > 0
			if e.Broker == "RabbitMQ" || e.Target != (report.Target{}) || fixed == (e.Workload.Duration == 7*time.Second) {
				t.Errorf("%s is planned as %+v", name, e)
			}
		}
	}
}

func FuzzCampaign(f *testing.F) {
	f.Add(oneWorkload("preset = 'durable'; sweep.size = [16, '1KiB']; search.p99 = '1ms'"))
	f.Add(oneBroker("start = 'relay', override = [{ when.persistent = true, set.size = 16 }]"))
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := campaign.Load(newBench(t, text).path("c.toml"), campaign.Options{Syntax: newFlagSyntax(), Leveret: os.Args[0]})
		if err != nil {
			return
		}
		for _, g := range plan.Results.Groups {
			for _, c := range g.Cases {
				for _, e := range c.Entries {
					must(t, e.Workload.Validate())
				}
			}
		}
	})
}
