// Package machine says what the process has to run on.
package machine
