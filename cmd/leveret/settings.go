package main

import (
	"cmp"
	"io"
	"log/slog"
	"strconv"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret"
)

// settings is the one list of what can be set. Each flag here is also an
// environment variable and, but for --config, a key of the file.
type settings struct {
	DataDir      directory       `placeholder:"DIR" default:"${data_dir}" help:"Where messages and metadata are kept (default: ${default})."`
	Listen       optionalAddress `placeholder:"HOST:PORT" default:"${listen}" help:"Address for AMQP, or off (default: ${default})."`
	HTTPListen   optionalAddress `placeholder:"HOST:PORT" default:"${http_listen}" help:"Address for HTTP, or off (default: ${default})."`
	VHosts       []string        `name:"vhost" placeholder:"NAME" sep:"none" help:"Virtual host to create at start, besides /. Repeatable."`
	Loops        count           `placeholder:"N" help:"Event loops (default: one for each usable CPU)."`
	MemoryBudget memoryBudget    `placeholder:"SIZE" help:"Memory for messages (default: the smaller of 512 MiB and 40% of the memory available)."`
	JournalLimit journalLimit    `placeholder:"SIZE" default:"${journal_limit}" help:"Largest size of the journal (default: ${default})."`
	DiskFloor    diskFloor       `placeholder:"SIZE" default:"${disk_floor}" help:"Free space below which publishers are blocked (default: ${default})."`
	ConfirmAfter confirmAfter    `placeholder:"STEP" default:"sync" help:"Either sync or write, with which a power cut can lose what classic queues have confirmed (default: ${default})."`
	Compression  compression     `placeholder:"KIND" default:"zstd" help:"For the cold middle of a backlog: zstd or off (default: ${default})."`
	GCMinRecords count           `placeholder:"N" default:"${gc_min_records}" help:"Records that a segment must exceed to be compacted (default: ${default})."`
	GCDeadRatio  ratio           `placeholder:"RATIO" default:"${gc_dead_ratio}" help:"Dead share that a segment must exceed to be compacted (default: ${default})."`
	LogLevel     logLevel        `placeholder:"LEVEL" default:"info" help:"One of debug, info, warn and error (default: ${default})."`
	LogFormat    logFormat       `placeholder:"FORMAT" default:"text" help:"Either text or json (default: ${default})."`
	Config       string          `placeholder:"FILE" help:"TOML file of settings."`

	MetricsListen optionalAddress `group:"Metrics" placeholder:"HOST:PORT" help:"Address for Prometheus with no login, such as :15692 (default: off)."`

	FirstUser         string `group:"First user" placeholder:"NAME" help:"Administrator of a new data directory, in place of guest."`
	FirstPassword     string `group:"First user" placeholder:"TEXT" help:"Its password. Other programs can see a flag, so prefer the variable or a file."`
	FirstPasswordFile string `group:"First user" placeholder:"FILE" help:"File that holds its password."`

	Definitions                string `group:"Definitions" placeholder:"FILE" help:"RabbitMQ's definitions, to import at each start. A new data directory then gets no guest."`
	DefinitionsSkipUnsupported bool   `group:"Definitions" help:"Start without what Leveret cannot honour in them."`

	TLSListen     optionalAddress          `group:"TLS" placeholder:"HOST:PORT" help:"Address for amqps, such as :5671 (default: off)."`
	TLSHTTP       bool                     `group:"TLS" name:"tls-http" help:"Speak HTTPS on the address for HTTP."`
	TLSCert       string                   `group:"TLS" placeholder:"FILE" help:"The broker's certificate and its chain, in PEM. These files are reloaded when they change."`
	TLSKey        string                   `group:"TLS" placeholder:"FILE" help:"The certificate's key, in PEM."`
	TLSClientCA   string                   `group:"TLS" placeholder:"FILE" help:"Authorities of client certificates, in PEM."`
	TLSClientCert clientCert               `group:"TLS" placeholder:"RULE" default:"optional" help:"Either optional or required (default: ${default})."`
	TLSLoginFrom  leveret.CertificateField `group:"TLS" placeholder:"FIELD" help:"What names the user in an EXTERNAL login: distinguished-name (default), common-name, dns, email or uri."`
}

var defaults = kong.Vars{
	"data_dir":       leveret.DefaultDataDir,
	"listen":         leveret.DefaultListen,
	"http_listen":    leveret.DefaultHTTPListen,
	"journal_limit":  humanize.IBytes(leveret.DefaultJournalLimit),
	"disk_floor":     humanize.IBytes(leveret.DefaultDiskFloor),
	"gc_min_records": strconv.Itoa(leveret.DefaultGCMinRecords),
	"gc_dead_ratio":  strconv.FormatFloat(leveret.DefaultGCDeadRatio, 'g', -1, 64),
}

// Help is the description that kong prints for the serve command.
func (*settings) Help() string {
	return "Each flag can also be set by a variable (LEVERET_DATA_DIR) or in the --config file (data-dir). " +
		"A flag wins over a variable, and a variable over the file."
}

// config returns the broker's configuration, with a logger that writes to logs.
func (s *settings) config(logs io.Writer) leveret.Config {
	options := &slog.HandlerOptions{Level: slog.Level(s.LogLevel)}
	var handler slog.Handler = slog.NewTextHandler(logs, options)
	if s.LogFormat == "json" {
		handler = slog.NewJSONHandler(logs, options)
	}
	return leveret.Config{
		DataDir:           string(s.DataDir),
		Listen:            cmp.Or(string(s.Listen), leveret.Off),
		HTTPListen:        string(s.HTTPListen),
		MetricsListen:     string(s.MetricsListen),
		VHosts:            s.VHosts,
		FirstUser:         s.FirstUser,
		FirstPassword:     s.FirstPassword,
		Definitions:       s.Definitions,
		SkipUnsupported:   s.DefinitionsSkipUnsupported,
		Loops:             int(s.Loops),
		MemoryBudget:      int64(s.MemoryBudget),
		JournalLimit:      int64(s.JournalLimit),
		DiskFloor:         int64(s.DiskFloor),
		ConfirmBeforeSync: s.ConfirmAfter == "write",
		NoCompression:     s.Compression == leveret.Off,
		GCMinRecords:      int(s.GCMinRecords),
		GCDeadRatio:       float64(s.GCDeadRatio),
		Logger:            slog.New(handler),
		TLS: leveret.TLSConfig{
			Listen: string(s.TLSListen), HTTP: s.TLSHTTP, CertFile: s.TLSCert, KeyFile: s.TLSKey,
			ClientCAFile: s.TLSClientCA, RequireClientCert: s.TLSClientCert == "required", LoginFrom: s.TLSLoginFrom,
		},
	}
}
