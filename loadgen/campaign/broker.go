package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// The kinds of broker that a campaign starts. One that already runs has none.
const (
	kindLeveret  = "leveret"
	kindRabbitMQ = "rabbitmq"
	kindRelay    = "relay"
)

// A broker is one contestant: a server, and a way to use it.
type broker struct {
	Name string
	// Start is the kind of server to start, from Path.
	Start, Path string
	Flags, CPUs string
	Native      bool
	// Optional leaves it out if nothing says where it is.
	Optional bool

	// A running one is at URL, or at the URL in the variable URLEnv.
	URL    string
	URLEnv string `toml:"url-env"`
	CA     string
	PID    int

	Overrides []override `toml:"override"`
}

// An override changes, for one broker, the workloads that are named and that
// already have the settings of When.
type override struct {
	Workloads []string
	When, Set settings
	Note      string
}

func (b broker) check(syntax Syntax) error {
	switch {
	case len(slices.DeleteFunc([]string{b.Start, b.URL, b.URLEnv}, func(s string) bool { return s == "" })) != 1:
		return errors.New("give one of start, url and url-env")
	case !slices.Contains([]string{"", kindLeveret, kindRabbitMQ, kindRelay}, b.Start):
		return fmt.Errorf("start must be leveret, rabbitmq or relay, not %q", b.Start)
	case b.Start != kindLeveret && (b.Native || b.Flags != ""):
		return errors.New(`native and flags need start = "leveret"; a running Leveret speaks its native protocol at a leveret:// URL`)
	case b.Start != "" && (b.PID != 0 || b.CA != ""):
		return errors.New("pid and ca go with a url, not with start")
	case b.Start == "" && b.CPUs != "":
		return errors.New("cpus needs start")
	case b.Path != "" && (b.Start == "" || b.Start == kindRelay):
		return errors.New(`path needs start = "leveret" or "rabbitmq"`)
	}
	for i, o := range b.Overrides {
		err := cmp.Or(o.When.check(syntax), o.Set.check(syntax))
		if len(o.Set) == 0 {
			err = errors.New("it sets nothing")
		}
		if err != nil {
			return fmt.Errorf("override %d: %w", i+1, err)
		}
	}
	return nil
}

// errNowhere is of a broker whose place has not been given.
var errNowhere = errors.New("nothing says where it is")

// locate fills in Path or URL, and checks them. The file's own paths count from dir.
func (b *broker) locate(dir string, opts Options) (err error) {
	for _, path := range []*string{&b.Path, &b.CA} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	switch b.Start {
	case kindRelay:
		b.Path, err = os.Executable()
	case kindLeveret:
		if b.Path = cmp.Or(b.Path, opts.Leveret, installedLeveret()); b.Path == "" {
			return fmt.Errorf("%w: give --leveret, or put leveret beside loadgen or on the PATH", errNowhere)
		}
		b.Path, err = exec.LookPath(b.Path)
	case kindRabbitMQ:
		if b.Path = cmp.Or(b.Path, opts.RabbitMQ); b.Path == "" {
			return fmt.Errorf("%w: give --rabbitmq", errNowhere)
		}
		_, err = rig.FindRabbitMQ(b.Path)
	default:
		if b.URL = cmp.Or(b.URL, os.Getenv(b.URLEnv)); b.URL == "" {
			return fmt.Errorf("%w: set %s", errNowhere, b.URLEnv)
		}
		if err = loadgen.CheckURL(b.URL); err == nil && b.PID != 0 {
			_, err = loadgen.ProcessCPU(b.PID)
		}
		if err == nil {
			_, err = ReadCertificates(b.CA)
		}
	}
	return err
}

// installedLeveret prefers the one that came with this program.
func installedLeveret() string {
	self, _ := os.Executable() // Without it, the PATH is still tried.
	beside, _ := exec.LookPath(filepath.Join(filepath.Dir(self), "leveret"))
	onPath, _ := exec.LookPath("leveret")
	return cmp.Or(beside, onPath)
}

func (b broker) scheme() string {
	scheme, _, _ := strings.Cut(b.URL, "://")
	return strings.ToLower(scheme)
}

func (b broker) isRelay() bool { return b.Start == kindRelay || b.scheme() == kindRelay }

// cannotRun says why the broker has no turn at a workload.
func (b broker) cannotRun(w loadgen.Workload, restarts bool) error {
	switch {
	case restarts && (b.Start == "" || b.isRelay()):
		return errors.New("only a broker that the campaign started is restarted")
	case b.isRelay():
		return w.CheckRelay()
	case w.TLS && b.Start == "" && !strings.HasSuffix(b.scheme(), "s"):
		return errors.New("its URL is not for TLS")
	case b.Native || strings.HasPrefix(b.scheme(), "leveret"):
		return w.CheckNative()
	}
	return nil
}

// variant is a workload as this broker runs it, with a note of what was changed.
func (b broker) variant(syntax Syntax, w workload, set settings) (_ loadgen.Workload, note string, _ error) {
	variant, err := set.build(syntax, w.Preset)
	if err != nil {
		return variant, "", err
	}
	var notes []string
	for i, o := range b.Overrides {
		// A workload has the settings of When if giving them changes nothing.
		probe, err := set.with(o.When).build(syntax, w.Preset)
		if err != nil || probe != variant || !chosen(o.Workloads, w.Name) {
			continue
		}
		set = set.with(o.Set)
		if variant, err = set.build(syntax, w.Preset); err != nil {
			return variant, "", fmt.Errorf("with override %d of broker %q: %w", i+1, b.Name, err)
		}
		if variant != probe {
			notes = append(notes, cmp.Or(o.Note, "other "+strings.Join(o.Set.keys(), ", ")))
		}
	}
	return variant, strings.Join(notes, ", "), nil
}
