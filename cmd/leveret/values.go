package main

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret"
)

// The types in this file check a setting as they parse it, so the rules are the
// same for every source and the error can name the one at fault.

// setText parses text into a field of settings. A list is split at commas.
func setText(field any, text string) error {
	switch field := field.(type) {
	case *string:
		*field = text
	case *bool:
		value, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is not true or false", text)
		}
		*field = value
	case *[]string:
		*field = nil
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*field = append(*field, item)
			}
		}
	default:
		return field.(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	}
	return nil
}

type directory string

func (d *directory) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("the path is empty")
	}
	*d = directory(text)
	return nil
}

// An optionalAddress is empty if its listener is turned off. The word "off"
// exists because an empty variable counts as unset.
type optionalAddress string

func (a *optionalAddress) UnmarshalText(text []byte) error {
	if len(text) == 0 || string(text) == leveret.Off {
		*a = ""
		return nil
	}
	_, port, err := net.SplitHostPort(string(text))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT or :PORT, with a port up to 65535", text)
	}
	*a = optionalAddress(text)
	return nil
}

type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, math.MaxInt32)
	}
	*c = count(n)
	return nil
}

type ratio float64

func (r *ratio) UnmarshalText(text []byte) error {
	if f, err := strconv.ParseFloat(string(text), 64); err == nil && 0 < f && f < 1 {
		*r = ratio(f)
		return nil
	}
	return fmt.Errorf("%q is not a number above 0 and below 1, such as 0.5", text)
}

type memoryBudget int64

func (b *memoryBudget) UnmarshalText(text []byte) error {
	return parseSize((*int64)(b), string(text), leveret.MinMemoryBudget)
}

type journalLimit int64

func (l *journalLimit) UnmarshalText(text []byte) error {
	return parseSize((*int64)(l), string(text), leveret.MinJournalLimit)
}

type diskFloor int64

func (f *diskFloor) UnmarshalText(text []byte) error {
	return parseSize((*int64)(f), string(text), leveret.MinDiskFloor)
}

func parseSize(size *int64, text string, minBytes uint64) error {
	n, err := humanize.ParseBytes(text)
	// ParseBytes drops commas, and so would read 1,5GiB as 15 GiB.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") {
		return fmt.Errorf("%q is not a size such as 512MiB or 1.5GiB", text)
	}
	if n < minBytes {
		return fmt.Errorf("%q is %d bytes, below the minimum of %s", text, n, humanize.IBytes(minBytes))
	}
	*size = int64(n)
	return nil
}

type logLevel slog.Level

func (l *logLevel) UnmarshalText(text []byte) error {
	if (*slog.Level)(l).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not debug, info, warn or error", text)
	}
	return nil
}

type logFormat string

func (f *logFormat) UnmarshalText(text []byte) error {
	format := strings.ToLower(string(text))
	if format != "text" && format != "json" {
		return fmt.Errorf("%q is not text or json", text)
	}
	*f = logFormat(format)
	return nil
}

type clientCert string

func (c *clientCert) UnmarshalText(text []byte) error { return either(c, text, "optional", "required") }

type confirmAfter string

func (c *confirmAfter) UnmarshalText(text []byte) error { return either(c, text, "sync", "write") }

type compression string

func (c *compression) UnmarshalText(text []byte) error { return either(c, text, "zstd", leveret.Off) }

func either[Word ~string](word *Word, text []byte, one, other Word) error {
	if *word = Word(text); *word != one && *word != other {
		return fmt.Errorf("%q is not %s or %s", text, one, other)
	}
	return nil
}
