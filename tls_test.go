package leveret

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/internal/testcert"
)

func rewrite(t *testing.T, path string, edit func(string) string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(edit(string(text))), 0o600))
}

func TestSpoiledFilesStopAStartButNotARunningBroker(t *testing.T) {
	authority := testcert.NewAuthority(t)
	half := func(s string) string { return s[:len(s)/2] }
	for name, spoil := range map[string]func(testcert.Files){
		"missing key":  func(f testcert.Files) { must(t, os.Remove(f.Key)) },
		"empty key":    func(f testcert.Files) { must(t, os.Truncate(f.Key, 0)) },
		"half a key":   func(f testcert.Files) { rewrite(t, f.Key, half) },
		"another key":  func(f testcert.Files) { must(t, os.Rename(authority.Write(t.TempDir(), "other").Key, f.Key)) },
		"half a chain": func(f testcert.Files) { rewrite(t, f.Cert, func(s string) string { return s + half(s) }) },
		"no authority": func(f testcert.Files) { rewrite(t, f.CA, func(string) string { return "text" }) },
	} {
		var logs strings.Builder
		dir, logger := t.TempDir(), slog.New(slog.NewTextHandler(&logs, nil))
		files := authority.Write(dir, "old")
		cfg := TLSConfig{CertFile: files.Cert, KeyFile: files.Key, ClientCAFile: files.CA}
		server, err := loadCertificates(cfg, logger)
		must(t, err)
		serves := func(want string) {
			config, err := server.GetConfigForClient(nil)
			must(t, err)
			if got := config.Certificates[0].Leaf.Subject.CommonName; got != want {
				t.Errorf("%s: serves %s, want %s", name, got, want)
			}
		}

		spoil(authority.Write(dir, "spoiled"))
		serves("old")
		serves("old")
		if _, err := loadCertificates(cfg, logger); err == nil || !strings.Contains(err.Error(), dir) {
			t.Errorf("%s: a start gives %v", name, err)
		}
		rewrite(t, authority.Write(dir, "new").Cert, func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") })
		serves("new")
		if strings.Count(logs.String(), "cannot reload") != 1 {
			t.Errorf("%s: want one warning, got:\n%s", name, &logs)
		}
	}
}

func TestEachCertificateFieldNamesAUser(t *testing.T) {
	subject, err := asn1.Marshal(pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "test"}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "ann"}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "A, B"}},
	})
	must(t, err)
	cert := &x509.Certificate{
		RawSubject: subject, Subject: pkix.Name{CommonName: "ann"}, DNSNames: []string{"a.test", "b.test"},
		EmailAddresses: []string{"ann@a.test"}, URIs: []*url.URL{{Scheme: "spiffe", Host: "a.test", Path: "/ann"}},
	}
	for field, want := range map[CertificateField]string{
		DistinguishedName: `O=A\, B,CN=ann,DC=test`, CommonName: "ann", DNSName: "a.test", EmailAddress: "ann@a.test", URI: "spiffe://a.test/ann",
	} {
		if got, none := field.of(cert), field.of(new(x509.Certificate)); got != want || none != "" {
			t.Errorf("%s: got %q and %q, want %q and nothing", field, got, none, want)
		}
	}
}
