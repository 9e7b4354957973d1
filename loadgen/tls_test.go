package loadgen_test

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// startTLSBroker returns an embedded broker's amqps URL, and options that trust it.
func startTLSBroker(t *testing.T) (string, loadgen.Options) {
	t.Helper()
	certificate, err := rig.WriteCertificate(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	opts := loadgen.Options{StallTimeout: time.Minute, RootCAs: x509.NewCertPool()}
	if pem, err := os.ReadFile(certificate.CertFile); err != nil || !opts.RootCAs.AppendCertsFromPEM(pem) {
		t.Fatalf("cannot load the certificate: %v", err)
	}
	b := start(t, leveret.TLSConfig{Listen: "127.0.0.1:0", CertFile: certificate.CertFile, KeyFile: certificate.KeyFile})
	return fmt.Sprint("amqps://", b.TLSAddr()), opts
}

func TestWorkloadsRunOverTLS(t *testing.T) {
	url, opts := startTLSBroker(t)
	// One body of the last is more than a socket takes in a write.
	huge := brief(t, "large", 3)
	huge.Size = 12 << 20
	for _, w := range []loadgen.Workload{brief(t, "tls", 5000), brief(t, "tls-large", 20), brief(t, "durable", 2000), huge} {
		for _, url := range []string{url, strings.Replace(url, "amqps", "leverets", 1)} {
			if r, err := loadgen.Run(t.Context(), url, w, opts); err != nil || r.Verified != uint64(w.Messages) {
				t.Errorf("%s at %s: %d deliveries, %v", w.Name, url, r.Verified, err)
			}
		}
	}
}

func TestTLSNeedsAnAMQPSURLAndATrustedCertificate(t *testing.T) {
	url, _ := startTLSBroker(t)
	_, err := loadgen.Run(t.Context(), url, brief(t, "tls", 1), loadgen.Options{RootCAs: x509.NewCertPool()})
	wantError(t, err, "unknown authority")
	_, err = loadgen.Run(t.Context(), "amqp://"+startBroker(t), brief(t, "tls", 1), loadgen.Options{})
	wantError(t, err, "needs an amqps:// URL")
}
