package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/leveretmq/leveret/internal/plain"
)

// A table is cells of text, not yet escaped.
type table struct {
	Columns []column
	Rows    []row
}

type column struct {
	Heading string
	Text    bool // and so aligned to the left
}

type row struct {
	Cells      []string
	First, Bad bool // of its case; failed, missed or regressed
}

// table has a row for each case and broker.
func (g *Group) table() table {
	t := table{Columns: []column{
		{"workload", true}, {"broker", true}, {Heading: "msg/s"}, {}, {Heading: "p50 µs"}, {Heading: "p99 µs"}, {Heading: "p99.99 µs"},
		{Heading: "confirm p99 µs"}, {Heading: "CPU µs/msg"}, {Heading: "heap MiB"}, {Heading: "ratio"}, {Heading: "target"}, {Text: true},
	}}
	for _, c := range g.Cases {
		name := c.Name
		for _, e := range c.Entries {
			if len(e.Runs) == 0 {
				continue
			}
			cells := []string{name, e.Broker, figure(e.median(rate)), e.sample(rate).spread()}
			if e.paced() {
				cells[3] = ""
			}
			for _, m := range []metric{p50, p99, p9999, confirmP99, brokerCost, heap} {
				cell := figure(e.median(m))
				if e.paced() && len(cells) < 6 {
					cell = join(" ", cell, e.sample(m).spread())
				}
				cells = append(cells, cell)
			}
			missed, remark := g.missed(c, e), e.remark()
			if missed {
				remark = join(", ", "target MISSED", remark)
			}
			cells = append(cells, g.ratio(c, e), e.Target.String(), remark)
			t.Rows = append(t.Rows, row{cells, name != "", missed || len(e.passed()) < len(e.Runs)})
			name = ""
		}
	}
	return t.trimmed()
}

// trimmed drops the columns that say nothing.
func (t table) trimmed() table {
	for i := len(t.Columns) - 1; i > 0; i-- {
		if slices.ContainsFunc(t.Rows, func(r row) bool { return cmp.Or(r.Cells[i], absent) != absent }) {
			continue
		}
		t.Columns = slices.Delete(t.Columns, i, i+1)
		for j := range t.Rows {
			t.Rows[j].Cells = slices.Delete(t.Rows[j].Cells, i, i+1)
		}
	}
	return t
}

// lines is the headings and then the rows, each cell passed through escape.
func (t table) lines(escape func(string) string) [][]string {
	lines := make([][]string, 1+len(t.Rows))
	for i, c := range t.Columns {
		lines[0] = append(lines[0], escape(c.Heading))
		for j, r := range t.Rows {
			lines[1+j] = append(lines[1+j], escape(r.Cells[i]))
		}
	}
	return lines
}

// String aligns the table for a terminal. Tabwriter cannot mix left and right.
func (t table) String() string {
	lines, widths := t.lines(plain.Text), make([]int, len(t.Columns))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var b strings.Builder
	for _, cells := range lines {
		for i, cell := range cells {
			if padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)); t.Columns[i].Text {
				cells[i] = cell + padding
			} else {
				cells[i] = padding + cell
			}
		}
		fmt.Fprintln(&b, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	return b.String()
}

// WriteTables writes each group for a terminal.
func (r *Results) WriteTables(w io.Writer) error {
	return r.writeGroups(w, plain.Text, "", func(g *Group) string { return g.table().String() })
}

func (r *Results) writeGroups(w io.Writer, escape func(string) string, heading string, body func(*Group) string) error {
	var parts []string
	for _, g := range r.Groups {
		part := heading + escape(g.Title) + "\n\n" + body(g) + "\n"
		for _, line := range append(g.problems(), g.notes()...) {
			part += escape(line) + "\n"
		}
		parts = append(parts, part)
	}
	if r.Unfinished {
		parts = append(parts, unfinished+"\n")
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n"))
	return err
}
