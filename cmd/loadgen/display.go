package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/leveretmq/leveret/loadgen"
)

const eraseLine = "\r\x1b[K"

// A display shows progress: as one redrawn line on a terminal, and as a line per
// report anywhere else.
type display struct {
	out      io.Writer
	terminal bool
}

func newDisplay(out io.Writer) display {
	file, ok := out.(*os.File)
	return display{out: out, terminal: ok && term.IsTerminal(int(file.Fd()))}
}

func (d display) show(p loadgen.Progress) {
	if d.terminal {
		fmt.Fprint(d.out, eraseLine, p)
	} else {
		fmt.Fprintln(d.out, p)
	}
}

func (d display) clear() {
	if d.terminal {
		fmt.Fprint(d.out, eraseLine)
	}
}
