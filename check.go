package leveret

import (
	"fmt"
	"os"

	"github.com/leveretmq/leveret/broker"
)

// A Report is what Check has found in a data directory.
type Report struct {
	// Queues are the durable ones, and Messages those that can be read in them.
	Queues   int `json:"queues"`
	Messages int `json:"messages"`
	// Problems has a sentence for each thing that is wrong.
	Problems []string `json:"problems"`
}

// Check reads and verifies all of the data directory of a stopped broker, and
// changes nothing.
func Check(cfg Config) (Report, error) {
	return examine(cfg, func(broker.Config, *broker.Report) error { return nil })
}

// Salvage is Check, after which it keeps what is damaged aside and makes the
// directory sound with the rest. The report is of the directory as it was.
func Salvage(cfg Config) (Report, error) { return examine(cfg, broker.Salvage) }

func examine(cfg Config, mend func(broker.Config, *broker.Report) error) (Report, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return Report{}, err
	}
	if _, err := os.Stat(cfg.DataDir); err != nil {
		return Report{}, fmt.Errorf("cannot use the data directory: %w", err)
	}
	lock, err := lockDataDir(cfg.DataDir)
	if err != nil {
		return Report{}, err
	}
	defer lock.Close()
	core := cfg.core(func(error) {}) // Close returns it
	found, err := broker.Check(core)
	if err != nil {
		return Report{}, err
	}
	if len(found.Problems) > 0 {
		err = mend(core, found)
	}
	return Report{found.Queues, found.Messages, append([]string{}, found.Problems...)}, err
}
