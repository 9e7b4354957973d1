package leveret

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
)

// maxPEMBytes is the largest certificate, key or CA file.
const maxPEMBytes = 1 << 20

// TLSConfig says how a broker serves amqps and HTTPS. Its files are PEM, and each new
// connection gets what they hold at that time.
type TLSConfig struct {
	// Listen is the address. If it is empty there is no such listener.
	Listen string
	// HTTP makes the HTTP listener speak HTTPS, with the same certificate.
	HTTP bool
	// CertFile has the broker's certificate, and then any intermediate ones.
	CertFile, KeyFile string
	// ClientCAFile has the authorities that a client's certificate must lead to.
	// Without it, clients are not asked for one.
	ClientCAFile string
	// RequireClientCert refuses clients that show no certificate.
	RequireClientCert bool
	// LoginFrom is the part of a client's certificate that names its user in an
	// EXTERNAL login. The default is DistinguishedName.
	LoginFrom CertificateField
}

func (c TLSConfig) resolve() (TLSConfig, error) {
	c.LoginFrom = cmp.Or(c.LoginFrom, DistinguishedName)
	switch {
	case c.Listen == "" && (c.ClientCAFile != "" || !c.HTTP && c.CertFile+c.KeyFile != ""):
		return c, errors.New("there are files for TLS, but no address to listen on for it")
	case (c.Listen != "" || c.HTTP) && (c.CertFile == "" || c.KeyFile == ""):
		return c, errors.New("listening for TLS needs a certificate file and a key file")
	case c.RequireClientCert && c.ClientCAFile == "":
		return c, errors.New("requiring client certificates needs a client CA file")
	}
	return c, c.LoginFrom.UnmarshalText([]byte(c.LoginFrom))
}

// certificates keeps a tls.Config in step with the files. It compares their
// contents at each handshake, which costs little beside one, and misses neither
// a swapped link nor a rewrite within one tick of the file system's clock.
type certificates struct {
	cfg    TLSConfig
	logger *slog.Logger

	mu      sync.Mutex
	current *tls.Config
	seen    pemFiles // what was last tried, with success or not
	problem string   // what was last logged
}

type pemFiles struct{ cert, key, clientCA string }

// loadCertificates returns the configuration for a TLS server.
func loadCertificates(cfg TLSConfig, logger *slog.Logger) (*tls.Config, error) {
	c := &certificates{cfg: cfg, logger: logger}
	if _, err := c.refresh(); err != nil {
		return nil, fmt.Errorf("cannot set up TLS: %w", err)
	}
	return &tls.Config{GetConfigForClient: c.forClient}, nil
}

func (c *certificates) forClient(*tls.ClientHelloInfo) (*tls.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed, err := c.refresh()
	if changed {
		c.problem = ""
		c.logger.Info("reloaded the TLS files", "expires", c.current.Certificates[0].Leaf.NotAfter)
	} else if err != nil && err.Error() != c.problem {
		c.problem = err.Error()
		c.logger.Warn("cannot reload the TLS files, so the old ones stay in use", "error", err)
	}
	return c.current, nil
}

func (c *certificates) refresh() (changed bool, err error) {
	var files pemFiles
	if err := errors.Join(
		readPEM(c.cfg.CertFile, &files.cert), readPEM(c.cfg.KeyFile, &files.key), readPEM(c.cfg.ClientCAFile, &files.clientCA),
	); err != nil || files == c.seen {
		return false, err
	}
	c.seen = files
	config, err := c.build(files)
	if err != nil {
		return false, err
	}
	c.current = config
	return true, nil
}

func (c *certificates) build(files pemFiles) (*tls.Config, error) {
	if err := errors.Join(checkWhole(c.cfg.CertFile, files.cert), checkWhole(c.cfg.ClientCAFile, files.clientCA)); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(files.cert), []byte(files.key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key, with no passphrase: %w", c.cfg.CertFile, c.cfg.KeyFile, err)
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12,
		// A ticket would let a client back in after its authority has been removed.
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	if c.cfg.ClientCAFile == "" {
		return config, nil
	}
	config.ClientCAs, config.ClientAuth = x509.NewCertPool(), tls.VerifyClientCertIfGiven
	if c.cfg.RequireClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if !config.ClientCAs.AppendCertsFromPEM([]byte(files.clientCA)) {
		return nil, fmt.Errorf("%s holds no certificate", c.cfg.ClientCAFile)
	}
	return config, nil
}

// readPEM reads a file that is not empty, unless the path is.
func readPEM(path string, text *string) error {
	if path == "" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxPEMBytes+1))
	if err == nil && (len(data) == 0 || len(data) > maxPEMBytes) {
		err = fmt.Errorf("%s must hold from 1 to %d bytes", path, maxPEMBytes)
	}
	*text = string(bytes.TrimPrefix(data, []byte("\uFEFF")))
	return err
}

// checkWhole refuses a list of certificates that breaks off in one, of which
// crypto/tls would use those before.
func checkWhole(path, text string) error {
	block, rest := pem.Decode([]byte(text))
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	if bytes.Contains(rest, []byte("-----")) {
		return fmt.Errorf("%s ends in the middle of a PEM block", path)
	}
	return nil
}
