package leveret

import (
	"fmt"
	"os"

	"github.com/leveretmq/leveret/admin"
	"github.com/leveretmq/leveret/broker"
)

// readDefinitions returns nil for an empty path.
func readDefinitions(path string) (*broker.Definitions, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("definitions: %w", err)
	}
	defer file.Close()
	d, err := admin.ReadDefinitions(file, "")
	if err != nil {
		return nil, fmt.Errorf("definitions in %s: %w", path, err)
	}
	return d, nil
}
