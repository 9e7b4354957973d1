package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/management"
	"github.com/leveretmq/leveret/internal/plain"
)

type exportCommand struct {
	File string `arg:"" optional:"" default:"-" help:"Where to write (default: standard output). It holds password hashes, so only its owner may read it."`
	connection
}

func (c *exportCommand) Run(ctx context.Context, p *Process) error {
	client, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	var definitions json.RawMessage
	if err := client.Get(ctx, "definitions", &definitions); err != nil {
		return fmt.Errorf("export: %w", err)
	}
	if c.File == "-" {
		return printJSON(p.Stdout, definitions)
	}
	data, err := encodeJSON(definitions, "  ")
	if err != nil {
		return err
	}
	return writePrivately(c.File, data)
}

// writePrivately replaces a file with one that only its owner can read. A
// failure leaves the old one, which may be the only copy.
func writePrivately(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o600) // a pipe or a device must stay one
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

type importCommand struct {
	File string `arg:"" help:"The definitions, or - for standard input."`
	connection
	SkipUnsupported bool `help:"Go on without what Leveret cannot honour."`
	DryRun          bool `help:"Say what would happen, and change nothing."`
}

func (c *importCommand) Run(ctx context.Context, p *Process) error {
	definitions, err := p.read(ctx, c.File)
	if err != nil {
		return err
	}
	client, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	overview, err := client.Overview(ctx)
	if err != nil {
		return err
	}
	var report management.ImportReport
	switch {
	case overview.IsLeveret():
		report, err = client.ImportReporting(ctx, definitions, c.SkipUnsupported, c.DryRun)
	case c.SkipUnsupported || c.DryRun:
		return failf(ExitUsage, "--dry-run and --skip-unsupported need Leveret, and %s is another broker", client.URL)
	default:
		err = client.Import(ctx, definitions)
	}
	if refusal, ok := errors.AsType[*management.Refusal](err); ok && len(refusal.Unsupported) > 0 {
		printList(p.Stderr, "Leveret cannot honour", refusal.Unsupported)
		return errors.New("nothing was imported; --skip-unsupported goes on without those")
	} else if err != nil {
		return fmt.Errorf("import %s: %w", c.File, err)
	}
	if c.JSON {
		return printJSON(p.Stdout, report)
	}
	printChanges(p.Stdout, report.Changes, c.DryRun)
	printList(p.Stdout, "Ignored", report.Ignored)
	printList(p.Stdout, "Skipped", report.Skipped)
	return nil
}

// printChanges says what an import did. RabbitMQ does not tell, and then the
// counts are nil.
func printChanges(w io.Writer, changes management.Changes, dryRun bool) {
	line := "Definitions imported."
	if dryRun {
		line = "Definitions would be imported."
	}
	if changes.Created != nil {
		line += " New: " + cmp.Or(byKind(changes.Created), "nothing") + "."
	}
	if replaced := byKind(changes.Updated); replaced != "" {
		line += " Replaced: " + replaced + "."
	}
	fmt.Fprintln(w, plain.Text(line))
}

func byKind(counts map[string]int) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprint(strings.ReplaceAll(kind, "_", " "), " ", counts[kind]))
		}
	}
	return strings.Join(parts, ", ")
}
