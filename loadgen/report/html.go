package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/leveretmq/leveret/internal/plain"
)

//go:embed report.html
var pageText string

// A section is a group as the page shows it.
type section struct {
	Title           string
	Table           table
	Problems, Notes []string
	Summary         []template.HTML
	Sweeps          []template.HTML
	Details         []detail
}

type detail struct {
	Name   string
	Open   bool
	Charts []template.HTML
}

// WriteHTML writes one page, which has no script and loads nothing.
func (r *Results) WriteHTML(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{"text": plain.Text}).Parse(pageText)
	if err != nil {
		return err
	}
	var sections []section
	for _, g := range r.Groups {
		s := section{Title: g.Title, Table: g.table(), Problems: g.problems(), Notes: g.notes(), Sweeps: draw(r.sweepCharts(g))}
		if len(g.bars(false))+len(g.bars(true)) > 2 {
			s.Summary = inline(r.barChart(g))
		}
		for _, c := range g.Cases {
			if c.Point.Sweep != "" {
				continue
			}
			if charts := draw(r.caseCharts(c)); len(charts) > 0 {
				timed := slices.ContainsFunc(c.Entries, func(e *Entry) bool { return e.paced() || e.Search.P99 > 0 || e.Workload.Backlog > 0 })
				s.Details = append(s.Details, detail{c.Name, timed || len(g.Cases) <= 2, charts})
			}
		}
		sections = append(sections, s)
	}
	runs, targets := 0, 0
	r.each(func(_ *Group, _ *Case, e *Entry) {
		if runs += len(e.Runs); e.Target != (Target{}) {
			targets++
		}
	})
	return page.Execute(w, map[string]any{
		"Results": r, "Sections": sections, "Runs": runs, "Targets": targets, "Met": targets - r.Missed(), "Unfinished": unfinished,
	})
}

func draw(charts []*lineChart) (drawn []template.HTML) {
	for _, c := range charts {
		drawn = append(drawn, inline(c.svg())...)
	}
	return drawn
}

// inline trusts a canvas, which escapes all its text.
func inline(svg string) []template.HTML {
	if svg == "" {
		return nil
	}
	return []template.HTML{template.HTML(svg)}
}
