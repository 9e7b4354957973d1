package main

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/cli"
)

// sources is what a user gave: flags and variables separated by spaces, and the
// text of the file leveret.toml.
type sources struct{ flags, variables, file string }

// prepare writes the file into a fresh working directory, and returns the
// arguments and the environment.
func (s sources) prepare(t *testing.T) (args, environ []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	environ = strings.Fields(s.variables)
	if s.file != "" {
		if err := os.WriteFile("leveret.toml", []byte(s.file), 0o600); err != nil {
			t.Fatal(err)
		}
		environ = append(environ, "LEVERET_CONFIG=leveret.toml")
	}
	return strings.Fields("serve " + s.flags), environ
}

func (s sources) resolve(t *testing.T) invocation {
	t.Helper()
	inv, err := parse(s.prepare(t))
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func checkConfig(t *testing.T, s settings, want leveret.Config) {
	t.Helper()
	got := s.config(io.Discard)
	got.Logger = nil
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func defaultConfig() leveret.Config {
	return leveret.Config{
		DataDir: "./data", Listen: "127.0.0.1:5672", HTTPListen: "127.0.0.1:15672",
		JournalLimit: 256 << 20, DiskFloor: 64 << 20, GCMinRecords: 1000, GCDeadRatio: 0.5,
	}
}

func TestDefaultsApplyWhenNothingIsSet(t *testing.T) {
	for name, s := range map[string]sources{
		"nothing":          {},
		"empty variables":  {variables: "LEVERET_LISTEN= LEVERET_HTTP_LISTEN= LEVERET_LOOPS= LEVERET_CONFIG= LEVERET_X="},
		"file of comments": {file: "# loops = 2\n"},
		"Kubernetes": {variables: `LEVERET_PORT=tcp://10.0.0.1:5672 LEVERET_SERVICE_HOST=10.0.0.1
			LEVERET_SERVICE_PORT=5672 LEVERET_SERVICE_PORT_AMQP=5672 LEVERET_PORT_5672_TCP=tcp://10.0.0.1:5672
			LEVERET_PORT_5672_TCP_PROTO=tcp LEVERET_PORT_5672_TCP_PORT=5672 LEVERET_PORT_5672_TCP_ADDR=10.0.0.1
			LEVERET_HEADLESS_PORT=tcp://10.0.0.2:5672 LEVERET_HEADLESS_SERVICE_HOST=10.0.0.2
			LEVERET_HTTP_PORT_15672_TCP_ADDR=10.0.0.3`},
	} {
		t.Run(name, func(t *testing.T) {
			inv := s.resolve(t)
			checkConfig(t, inv.settings, defaultConfig())
			if len(inv.warnings) != 0 {
				t.Errorf("warnings: %q", inv.warnings)
			}
		})
	}
}

func TestEverySourceSetsEverything(t *testing.T) {
	const file = `# Every setting.
data-dir = "/srv/mq"
listen = ":1"
http_listen = "[::1]:2"
vhost = ["a", "b"]
loops = 3
memory_budget = "1.5 GiB"
journal-limit = 33554432
disk-floor = "1GiB"
confirm-after = "write"
compression = "off"
gc-min-records = 7
gc_dead_ratio = 0.25
log-level = "warn"
log-format = "json"
`
	for name, s := range map[string]sources{
		"flags": {flags: `--data-dir /srv/mq --listen :1 --http-listen [::1]:2 --vhost a --vhost b --loops 3
			--memory-budget 1.5GiB --journal-limit 33554432 --gc-min-records 7 --gc-dead-ratio 0.25
			--disk-floor 1GiB --confirm-after write --compression off --log-level warn --log-format json`},
		"variables": {variables: `LEVERET_DATA_DIR=/srv/mq LEVERET_LISTEN=:1 LEVERET_HTTP_LISTEN=[::1]:2
			LEVERET_VHOST=a,b LEVERET_LOOPS=3 LEVERET_MEMORY_BUDGET=1536MiB LEVERET_JOURNAL_LIMIT=32Mi
			LEVERET_DISK_FLOOR=1GiB LEVERET_CONFIRM_AFTER=write LEVERET_COMPRESSION=off
			LEVERET_GC_MIN_RECORDS=7 LEVERET_GC_DEAD_RATIO=0.25 LEVERET_LOG_LEVEL=WARN LEVERET_LOG_FORMAT=json`},
		"file":              {file: file},
		"file from Windows": {file: "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			got := s.resolve(t).settings
			checkConfig(t, got, leveret.Config{
				DataDir: "/srv/mq", Listen: ":1", HTTPListen: "[::1]:2", VHosts: []string{"a", "b"}, Loops: 3,
				MemoryBudget: 1536 << 20, JournalLimit: 32 << 20, GCMinRecords: 7, GCDeadRatio: 0.25,
				DiskFloor: 1 << 30, ConfirmBeforeSync: true, NoCompression: true,
			})
			var logs strings.Builder
			logger := got.config(&logs).Logger
			logger.Info("hidden")
			logger.Warn("shown")
			if strings.Contains(logs.String(), "hidden") || !strings.Contains(logs.String(), `"msg":"shown"`) {
				t.Errorf("want only the warning, as JSON; got %q", &logs)
			}
		})
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	inv := sources{
		flags:     "--listen 127.0.0.1:5672 --vhost flag",
		variables: "LEVERET_LISTEN=:2 LEVERET_LOOPS=2 LEVERET_VHOST=variable LEVERET_DATA_DIR=",
		file:      "listen = ':3'\nloops = 3\nvhost = 'file'\ndata-dir = 'file'",
	}.resolve(t)
	want := defaultConfig()
	want.VHosts, want.Loops, want.DataDir = []string{"flag"}, 2, "file"
	checkConfig(t, inv.settings, want)
}

func TestEverySourceCanTurnHTTPOff(t *testing.T) {
	for _, s := range []sources{
		{flags: "--http-listen="}, {flags: "--http-listen off"},
		{variables: "LEVERET_HTTP_LISTEN=off"}, {file: `http-listen = ""`},
	} {
		if got := s.resolve(t).settings.HTTPListen; got != "" {
			t.Errorf("%+v gives %q", s, got)
		}
	}
}

func TestTLSCanBeTheOnlyWayIn(t *testing.T) {
	want := defaultConfig()
	want.Listen, want.TLS = leveret.Off, leveret.TLSConfig{
		Listen: ":5671", CertFile: "c", KeyFile: "k", ClientCAFile: "ca", RequireClientCert: true, LoginFrom: leveret.CommonName,
	}
	checkConfig(t, sources{
		flags:     "--listen off --tls-listen :5671 --tls-cert c",
		variables: "LEVERET_TLS_KEY=k LEVERET_TLS_CLIENT_CA=ca",
		file:      "tls-client-cert = 'required'\ntls_login_from = 'common-name'",
	}.resolve(t).settings, want)
}

func TestPasswordFileIsOneLineFromAnyEditor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	for text, want := range map[string]string{
		"a b": "a b", "a b\n": "a b", "\uFEFFa b\r\n": "a b", " a \n\n": " a ",
		"": "", "\n": "", "a\nb": "", "\xff\xfea\x00": "", strings.Repeat("a", cli.MaxSecretBytes+1): "",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		inv, err := parse([]string{"serve", "--first-user", "ann", "--first-password-file", path}, nil)
		if got := inv.settings.FirstPassword; got != want || (err != nil) != (want == "") {
			t.Errorf("%.20q gives %q, %v", text, got, err)
		}
	}
}

func TestUnknownVariablesAreWarnedOf(t *testing.T) {
	got := sources{variables: "LEVERET_DATADIR=x LEVERET_PORT=5673 PATH=/bin"}.resolve(t).warnings
	want := []string{
		"LEVERET_DATADIR is not a setting, did you mean LEVERET_DATA_DIR?",
		"LEVERET_PORT is not a setting",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMistakesAreNamedOnOneLine(t *testing.T) {
	for want, s := range map[string]sources{
		`unknown flag --lisen, did you mean "--listen"?`: {flags: "--lisen :1"},
		`--listen: "5672" is not HOST:PORT`:              {flags: "--listen 5672"},
		`--http-listen: ":70000" is not HOST:PORT`:       {flags: "--http-listen :70000"},
		`--data-dir: the path is empty`:                  {flags: "--data-dir="},
		`--gc-min-records: "0" is not a whole number`:    {flags: "--gc-min-records 0"},
		`--gc-dead-ratio: "NaN" is not a number`:         {flags: "--gc-dead-ratio NaN"},
		`--memory-budget: "1,5GiB" is not a size`:        {flags: "--memory-budget 1,5GiB"},
		`--journal-limit: "9EiB" is not a size`:          {flags: "--journal-limit 9EiB"},
		`--log-format: "xml" is not text or json`:        {flags: "--log-format xml"},
		`open missing.toml: no such file`:                {flags: "--config missing.toml", file: "loops = 1"},

		`--tls-client-cert: "yes" is not optional`: {flags: "--tls-client-cert yes"},
		`--tls-login-from: "cn" is not`:            {flags: "--tls-login-from cn"},
		`needs a certificate file and a key file`:  {flags: "--tls-listen :5671"},
		`needs both a name and a password`:         {variables: "LEVERET_FIRST_PASSWORD=s3cret"},
		`the first user "ann" needs a password`:    {variables: "LEVERET_FIRST_USER=ann"},
		`first-password-file: open missing`:        {flags: "--first-user ann --first-password-file missing"},
		`first-password-file are both set`:         {flags: "--first-password-file f", variables: "LEVERET_FIRST_PASSWORD=p"},

		`LEVERET_LOG_LEVEL: "loud" is not debug`:                                 {variables: "LEVERET_LOG_LEVEL=loud"},
		`LEVERET_LOOPS: "many" is not`:                                           {variables: "LEVERET_LOOPS=many", flags: "--loops 1"},
		`LEVERET_MEMORY_BUDGET: "512" is 512 bytes, below the minimum of 16 MiB`: {variables: "LEVERET_MEMORY_BUDGET=512"},

		`leveret.toml:3: unknown key "data_dri", did you mean data-dir?`: {file: "loops = 1\n\ndata_dri = 'x'"},
		`leveret.toml:1: unknown key "config"`:                           {file: "config = 'other.toml'"},
		`leveret.toml:2: unknown table "serve"`:                          {file: "loops = 1\n[serve]\nlisten = ':1'"},
		`leveret.toml:1: unknown table "gc"`:                             {file: "gc.dead-ratio = 0.1"},
		`leveret.toml:2: data_dir is already set on line 1`:              {file: "data-dir = 'a'\ndata_dir = 'b'"},
		`leveret.toml:1: loops: must be an integer`:                      {file: "loops = '4'"},
		`leveret.toml:1: listen: must be a string`:                       {file: "listen = 5672"},
		`leveret.toml:1: vhost: must be an array of strings`:             {file: "vhost = ['a', 1]"},
		`leveret.toml:1: gc-dead-ratio: "50" is not a number`:            {file: "gc-dead-ratio = 50"},
		`leveret.toml:2: toml:`:                                          {file: "loops = 1\nmemory-budget = 512MiB"},
		`leveret.toml:2: this is not UTF-8`:                              {file: "loops = 1\ndata-dir = 'gr\xf6\xdfe'"},
		`leveret.toml:1: this is not UTF-8`:                              {file: "l\x00o\x00"},
		`leveret.toml:1: unknown key "x"`:                                {file: "\xff\xfex\x00=\x001\x00"},
		`not curly ones`:                                                 {file: "data-dir = “a”"},
		`goes in single quotes`:                                          {file: `data-dir = "C:\data"`},
		`unsupported: must be true or false`:                             {file: "definitions-skip-unsupported = 'yes'"},
	} {
		t.Run(want, func(t *testing.T) {
			args, environ := s.prepare(t)
			if _, err := parse(args, environ); err == nil {
				t.Fatal("accepted")
			}
			var stdout, stderr strings.Builder
			code := run(t.Context(), args, environ, &stdout, &stderr)
			got := stderr.String()
			if code != cli.ExitUsage || stdout.Len() != 0 || strings.Count(got, "\n") != 1 || !strings.Contains(got, want) {
				t.Errorf("exit %d, stdout %q, stderr %q", code, &stdout, got)
			}
		})
	}
}
