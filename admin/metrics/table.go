package metrics

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// A table has a row for each object. The encoder's form of a sample takes hundreds of
// bytes, so a table keeps only numbers, and writes one column after another through
// the same samples.
type table struct {
	prefix, kind string
	columns      []series[object]
	rows         []struct{ vhost, name string }
	values       []float64 // row by row
}

func (t *table) add(vhost, name string, o object) {
	if len(t.columns) == 0 {
		return
	}
	t.rows = append(t.rows, struct{ vhost, name string }{vhost, name})
	for _, c := range t.columns {
		t.values = append(t.values, float64(c.value(o)))
	}
}

func (t *table) write(w io.Writer) error {
	if len(t.rows) == 0 {
		return nil
	}
	samples := make([]*dto.Metric, len(t.rows))
	for i, row := range t.rows {
		samples[i] = newSample(0, "vhost", labelValue(row.vhost), t.kind, labelValue(row.name))
	}
	for column, c := range t.columns {
		for i, sample := range samples {
			*sample.Gauge.Value = t.values[i*len(t.columns)+column]
		}
		if _, err := expfmt.MetricFamilyToText(w, newFamily(t.prefix+c.name, c.help, samples...)); err != nil {
			return err
		}
	}
	return nil
}

// labelValue makes a name UTF-8, without which Prometheus refuses a whole scrape, and
// keeps different names apart: a stray byte, and each byte of a U+FFFD that was
// there, becomes U+FFFD and two hexadecimal digits.
func labelValue(name string) string {
	if !strings.ContainsRune(name, utf8.RuneError) { // which also finds a stray byte
		return name
	}
	var text strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError {
			size = 1
			fmt.Fprintf(&text, "%c%02X", r, name[0])
		} else {
			text.WriteString(name[:size])
		}
		name = name[size:]
	}
	return text.String()
}
