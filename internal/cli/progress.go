package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/leveretmq/leveret/internal/migrate"
	"github.com/leveretmq/leveret/internal/plain"
)

const (
	barInterval  = 100 * time.Millisecond
	lineInterval = 2 * time.Second
	barWidth     = 24
	clearLine    = "\r\x1b[K"
)

// showProgress draws a bar on a terminal, and elsewhere writes a line now and
// then, until stop is called.
func showProgress(w io.Writer, progress *migrate.Progress) (stop func()) {
	fd, isTerminal := terminal(w)
	interval := lineInterval
	if isTerminal {
		interval = barInterval
	}
	done := make(chan struct{})
	var shown sync.WaitGroup
	shown.Go(func() {
		var last string
		for ticks := time.Tick(interval); ; {
			select {
			case <-done:
				if isTerminal {
					fmt.Fprint(w, clearLine)
				}
				return
			case <-ticks:
			}
			for _, warning := range progress.Warnings() {
				if isTerminal {
					fmt.Fprint(w, clearLine)
				}
				fmt.Fprintln(w, plain.Text(warning))
			}
			line := progressLine(progress, isTerminal)
			if isTerminal {
				// A line that wraps cannot be drawn over.
				if width, _, err := term.GetSize(fd); err == nil && width > 0 {
					line = line[:min(len(line), width-1)]
				}
				fmt.Fprint(w, clearLine, line)
			} else if line != last {
				fmt.Fprintln(w, line)
			}
			last = line
		}
	})
	return func() {
		close(done)
		shown.Wait()
	}
}

func progressLine(progress *migrate.Progress, withBar bool) string {
	step, moved, total := progress.Read()
	if total == 0 {
		return step
	}
	line := fmt.Sprintf("%3d%% %s of %s: %s", 100*moved/total, humanize.Comma(moved), humanize.Comma(total), step)
	if withBar {
		filled := int(barWidth * moved / total)
		line = "[" + strings.Repeat("#", filled) + strings.Repeat(".", barWidth-filled) + "] " + line
	}
	return line
}
