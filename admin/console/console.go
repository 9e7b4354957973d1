// Package console is the web console: static files, built into the binary, that use
// the management API as any other client does. They hold no data and need no login.
package console

import (
	"bytes"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/cespare/xxhash/v2"
)

//go:embed web
var files embed.FS

// policy lets the page load and call only its own origin, keeps it out of frames, and
// makes it an error to hand a string to anything that would parse it as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// types is not left to package mime, which asks the machine. Browsers refuse a module
// of the wrong type.
var types = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Page is the file to serve at the root. It finds the others below console/, and the
// API below api/, so a proxy may put all three behind a prefix.
const Page = "index.html"

// File returns the handler of one of the console's files, or nil if there is none of that name.
func File(name string) http.Handler {
	content, err := files.ReadFile("web/" + name)
	if err != nil {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", types[path.Ext(name)])
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%x"`, xxhash.Sum64(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}
