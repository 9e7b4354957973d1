package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/cli"
)

const variablePrefix = "LEVERET_"

// serviceLink matches the NAME=value pairs that Kubernetes gives every pod for
// each service, whatever follows "leveret" in the service's name.
var serviceLink = regexp.MustCompile(`^\w+_(` +
	`SERVICE_HOST=|` +
	`SERVICE_PORT(_\w+)?=|` +
	`PORT=(tcp|udp|sctp)://|` +
	`PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=)`)

func variableName(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readVariables returns the variables that are meant for serve and not empty.
func readVariables(environ []string) map[string]string {
	variables := make(map[string]string)
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(cli.Variables, name) {
			continue // of the commands that talk to a broker
		}
		if strings.HasPrefix(name, variablePrefix) && value != "" && !serviceLink.MatchString(pair) {
			variables[name] = value
		}
	}
	return variables
}

// applyVariables sets the targets that variables name. An unknown variable is
// only a warning, since the environment is shared with other programs.
func applyVariables(targets fields, variables map[string]string) (warnings []string, err error) {
	byVariable := make(fields)
	for flag, field := range targets {
		byVariable[variableName(flag)] = field
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		field, ok := byVariable[name]
		if !ok {
			warnings = append(warnings, name+" is not a setting"+didYouMean(name, byVariable))
		} else if err := setText(field, variables[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return warnings, nil
}
