package leveret

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/internal/machine"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

// Defaults of the leveret command. A Config gets them only by asking.
const (
	DefaultDataDir    = "./data"
	DefaultListen     = "127.0.0.1:5672"
	DefaultHTTPListen = "127.0.0.1:15672"
)

// Defaults and bounds of Config.
const (
	DefaultJournalLimit = 256 << 20
	DefaultDiskFloor    = 64 << 20
	DefaultGCMinRecords = 1000
	DefaultGCDeadRatio  = 0.5

	MinMemoryBudget = 16 << 20
	MinJournalLimit = 16 << 20
	MinDiskFloor    = 16 << 20
	MaxLoops        = 256

	maxDefaultMemoryBudget = 512 << 20
	freeLoopbackPort       = "127.0.0.1:0"
)

// Off is the value of Config.Listen that leaves TLS as the only way in.
const Off = "off"

// Config says how a broker runs. It needs either DataDir or Temporary, and any other
// zero field takes its default. Config{Temporary: true} suits a test.
type Config struct {
	// DataDir is where the broker keeps everything. It is created if it is missing.
	DataDir string
	// Temporary takes the place of DataDir. The broker works in a new temporary
	// directory, syncs nothing, and removes it all at Close. It must be asked for, so
	// that a setting which was left out cannot cost messages.
	Temporary bool
	// Listen is the address for AMQP and the native protocol, or Off. With port 0 it
	// gets a free one. The default is a free port of 127.0.0.1.
	Listen string
	// TLS is for a second listener, that speaks amqps.
	TLS TLSConfig
	// HTTPListen is the address for HTTP. If it is empty there is no such listener.
	HTTPListen string
	// MetricsListen is an address that serves only the metrics, with no login and no
	// TLS. They include the names of queues. If it is empty there is no such listener.
	MetricsListen string
	// VHosts are created if they do not exist. A new data directory has "/".
	VHosts []string
	// FirstUser and FirstPassword take the place of guest in a new data directory.
	// That user is an administrator, with every permission in "/" and in VHosts.
	FirstUser, FirstPassword string
	// Definitions is a file in RabbitMQ's format, which is imported at each start. A
	// new data directory then gets no guest. The start fails if Leveret cannot honour
	// all of the file, unless SkipUnsupported is set.
	Definitions     string
	SkipUnsupported bool
	// Loops is the number of event loops. A busy loop never yields, so the default
	// leaves two of GOMAXPROCS for the journal and the program, where it can. A
	// temporary broker has one.
	Loops int
	// MemoryBudget is the bytes of messages and buffers to keep in memory. The
	// default is 512 MiB, or 40% of the cgroup's or the machine's memory if less.
	MemoryBudget int64
	// JournalLimit is the most bytes that the journal takes on disk.
	JournalLimit int64
	// DiskFloor is the free space below which publishers are blocked. What is in
	// memory and may yet be written counts as taken.
	DiskFloor int64
	// ConfirmBeforeSync has classic queues confirm a message once it is written. It then
	// survives a crash of the broker, but a power cut can lose the last 100 ms or so.
	ConfirmBeforeSync bool
	// NoCompression leaves cold segments as they are.
	NoCompression bool
	// A segment is copied, without its dead records, when it has more than
	// GCMinRecords records and more than GCDeadRatio of them are dead.
	GCMinRecords int
	GCDeadRatio  float64
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Validate returns what Start would say against the settings, without looking at
// files or addresses.
func (c Config) Validate() error {
	_, err := c.resolve()
	return err
}

// resolve fills in the defaults, and checks the result.
func (c Config) resolve() (_ Config, err error) {
	if c.Temporary {
		c.Loops = cmp.Or(c.Loops, 1)
	}
	c.Listen = cmp.Or(c.Listen, freeLoopbackPort)
	c.Loops = cmp.Or(c.Loops, min(max(runtime.GOMAXPROCS(0)-2, 1), MaxLoops))
	c.MemoryBudget = cmp.Or(c.MemoryBudget, max(min(machine.Memory()/5*2, maxDefaultMemoryBudget), MinMemoryBudget))
	c.JournalLimit = cmp.Or(c.JournalLimit, DefaultJournalLimit)
	c.DiskFloor = cmp.Or(c.DiskFloor, DefaultDiskFloor)
	c.GCMinRecords = cmp.Or(c.GCMinRecords, DefaultGCMinRecords)
	c.GCDeadRatio = cmp.Or(c.GCDeadRatio, DefaultGCDeadRatio)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	switch {
	case c.DataDir == "" && !c.Temporary:
		return c, errors.New("there is no data directory: set DataDir, or Temporary to keep nothing")
	case c.DataDir != "" && c.Temporary:
		return c, errors.New("a temporary broker cannot be given a data directory")
	case c.Loops < 1 || c.Loops > MaxLoops:
		return c, fmt.Errorf("the number of loops is %d, and must be from 1 to %d", c.Loops, MaxLoops)
	case c.MemoryBudget < MinMemoryBudget:
		return c, fmt.Errorf("the memory budget is %d bytes, and must be at least %d", c.MemoryBudget, MinMemoryBudget)
	case c.JournalLimit < MinJournalLimit:
		return c, fmt.Errorf("the journal limit is %d bytes, and must be at least %d", c.JournalLimit, MinJournalLimit)
	case c.DiskFloor < MinDiskFloor:
		return c, fmt.Errorf("the disk floor is %d bytes, and must be at least %d", c.DiskFloor, MinDiskFloor)
	case c.GCMinRecords < 0:
		return c, fmt.Errorf("the GC's minimum of records is %d, and cannot be negative", c.GCMinRecords)
	case !(c.GCDeadRatio > 0 && c.GCDeadRatio <= 1):
		return c, fmt.Errorf("the GC's dead ratio is %v, and must be above 0 and at most 1", c.GCDeadRatio)
	case c.Listen == Off && c.TLS.Listen == "":
		return c, errors.New("the AMQP listener is off, and there is none for TLS")
	case c.TLS.HTTP && c.HTTPListen == "":
		return c, errors.New("HTTPS is asked for, but the HTTP listener is off")
	case (c.FirstUser == "") != (c.FirstPassword == ""):
		return c, errors.New("the first user needs both a name and a password")
	}
	c.TLS, err = c.TLS.resolve()
	if c.FirstUser != "" {
		err = cmp.Or(err, broker.CheckName("first user", c.FirstUser))
	}
	for _, name := range c.VHosts {
		err = cmp.Or(err, broker.CheckName("virtual host", name))
	}
	return c, err
}

// core returns the settings of the broker itself. c has been resolved.
func (c Config) core(onFailure func(error)) broker.Config {
	storage := segment.Config{
		FS: vfs.OS{}, Dir: c.DataDir, Pool: new(buffer.Pool), Logger: c.Logger,
		MemoryBudget: c.MemoryBudget, JournalLimit: c.JournalLimit, DiskFloor: c.DiskFloor,
		GCMinRecords: c.GCMinRecords, GCDeadRatio: c.GCDeadRatio, WriteAhead: c.ConfirmBeforeSync,
	}
	if c.Temporary {
		storage.FS = vfs.Unsynced{}
	}
	if !c.NoCompression {
		storage.CPUs = c.Loops
	}
	return broker.Config{
		Storage: storage, FirstUser: broker.Credentials{Name: c.FirstUser, Password: c.FirstPassword, Throwaway: c.Temporary},
		SkipUnsupported: c.SkipUnsupported, VHosts: c.VHosts, Loops: c.Loops, OnFailure: onFailure,
	}
}
