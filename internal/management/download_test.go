package management

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDownloadTakesATimeoutOfZeroForNoneAsCallsDo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "archive") }))
	defer server.Close()
	at, err := ParseURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	err = New(at, "user", "password", nil, 0).Download(t.Context(), "backup", func(archive io.Reader) error {
		_, err := io.Copy(&got, archive)
		return err
	})
	if err != nil || got.String() != "archive" {
		t.Errorf("got %q, %v", &got, err)
	}
}
