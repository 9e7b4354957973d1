package report

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/plain"
)

// WriteMarkdown writes a table for each group, with the brokers side by side.
func (r *Results) WriteMarkdown(w io.Writer) error {
	return r.writeGroups(w, escapeMarkdown, "## ", func(g *Group) string { return g.sideBySide().markdown() })
}

var markup = regexp.MustCompile("[\\\\`*_|<>\\[\\]&#~]")

func escapeMarkdown(text string) string { return markup.ReplaceAllString(plain.Text(text), `\$0`) }

// sideBySide has a row for each case.
func (g *Group) sideBySide() table {
	t := table{Columns: []column{{"Workload", true}}}
	for _, c := range g.Cases {
		t.Rows = append(t.Rows, row{Cells: []string{c.label()}})
	}
	add := func(heading string, cell func(*Case) string) {
		t.Columns = append(t.Columns, column{Heading: heading})
		for i, c := range g.Cases {
			t.Rows[i].Cells = append(t.Rows[i].Cells, cmp.Or(cell(c), absent))
		}
	}
	brokers := g.brokers()
	for _, b := range brokers {
		add(b+", msg/s", func(c *Case) string { return c.entry(b).cell() })
	}
	for _, b := range brokers {
		heading := "Ratio"
		if len(brokers) > 2 {
			heading += ", " + b
		}
		add(heading, func(c *Case) string { return g.ratio(c, c.entry(b)) })
	}
	add("Target", func(c *Case) (target string) {
		for _, e := range c.Entries {
			if target = cmp.Or(target, e.Target.String()); g.missed(c, e) {
				return target + ", MISSED"
			}
		}
		return target
	})
	for _, b := range brokers {
		add(b+", CPU µs/msg", func(c *Case) string { return figure(c.entry(b).median(brokerCost)) })
	}
	// Beside the first broker after the baseline, which is the one under test.
	if i := slices.IndexFunc(brokers, func(b string) bool { return b != g.Baseline }); i >= 0 {
		add("loadgen, CPU µs/msg", func(c *Case) string { return figure(c.entry(brokers[i]).median(loadCost)) })
	}
	for _, b := range brokers {
		add(b+", heap MiB", func(c *Case) string { return figure(c.entry(b).median(heap)) })
	}
	return t.trimmed()
}

// label is the case's name, and its unit if that is not the column's.
func (c *Case) label() string {
	if len(c.Entries) > 0 && c.Entries[0].paced() {
		return c.Name + ", p50 / p99 in µs"
	}
	return c.Name
}

func (e *Entry) cell() string {
	var figures []string
	for _, m := range e.headline() {
		if s := e.sample(m); s.median > 0 {
			figures = append(figures, s.ranged())
		}
	}
	return join(", ", strings.Join(figures, " / "), e.remark())
}

func (t table) markdown() string {
	var b strings.Builder
	for i, cells := range t.lines(escapeMarkdown) {
		b.WriteString("| " + strings.Join(cells, " | ") + " |\n")
		if i == 0 {
			b.WriteString("| --- |" + strings.Repeat(" ---: |", len(cells)-1) + "\n")
		}
	}
	return b.String()
}
