// Command gen writes the codec's method structs, as described by methods.txt,
// into the current directory. Run it with go generate.
package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
	"os"
	"text/template"
)

var (
	//go:embed methods.txt
	methodTable string
	//go:embed methods.tmpl
	templateText string
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func run() error {
	files, err := generate()
	if err != nil {
		return err
	}
	for name, source := range files {
		if err := os.WriteFile(name, source, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the source of each generated file, by name.
func generate() (map[string][]byte, error) {
	classes, err := parseClasses(methodTable)
	if err != nil {
		return nil, err
	}
	templates, err := template.New("methods.tmpl").Parse(templateText)
	if err != nil {
		return nil, err
	}
	files := make(map[string][]byte)
	if files["method_ids_gen.go"], err = render(templates, "ids", classes); err != nil {
		return nil, err
	}
	for _, c := range classes {
		if files["method_"+c.Name+"_gen.go"], err = render(templates, "class", c); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func render(templates *template.Template, name string, data any) ([]byte, error) {
	var source bytes.Buffer
	if err := templates.ExecuteTemplate(&source, name, data); err != nil {
		return nil, err
	}
	return format.Source(source.Bytes())
}
