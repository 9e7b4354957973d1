package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/leveretmq/leveret/internal/plain"
)

// encodeJSON returns JSON that is safe to show, as plain.Text's text is.
func encodeJSON(value any, indent string) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	safe := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe, nil
}

func printJSON(w io.Writer, value any) error {
	data, err := encodeJSON(value, "  ")
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// printRows aligns rows of cells in columns.
func printRows(w io.Writer, rows [][]string) error {
	buffered := bufio.NewWriter(w) // keeps the first error for Flush
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, text := range row {
			row[i] = plain.Text(text)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	return buffered.Flush()
}

// printList writes sentences under a heading, if there are any.
func printList(w io.Writer, heading string, sentences []string) {
	if len(sentences) > 0 {
		fmt.Fprintln(w, heading+":")
	}
	for _, sentence := range sentences {
		fmt.Fprintln(w, "  -", plain.Text(sentence))
	}
}

// cell returns a JSON value as people read it.
func cell(value any) string {
	switch value := value.(type) {
	case nil:
		return "-"
	case string:
		if value == "" {
			return `""`
		}
		return value
	case []any:
		if len(value) == 0 {
			return "-"
		}
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = cell(item)
		}
		return strings.Join(items, ",")
	case map[string]any:
		if len(value) == 0 {
			return "-"
		}
		text, _ := encodeJSON(value, "") // it was decoded from JSON
		return string(bytes.TrimSpace(text))
	}
	return fmt.Sprint(value)
}
