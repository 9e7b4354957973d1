package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"github.com/leveretmq/leveret/internal/management"
	"github.com/leveretmq/leveret/internal/plain"
)

const (
	defaultURL = "http://127.0.0.1:15672"
	guest      = "guest"
)

// connection holds the flags that every command on one broker has.
type connection struct {
	URL          string        `group:"Connection" placeholder:"URL" help:"The management API (default: LEVERET_URL, or http://127.0.0.1:15672)."`
	User         string        `group:"Connection" short:"u" placeholder:"NAME" help:"Who logs in (default: the URL's user, LEVERET_USER, or guest)."`
	PasswordFile string        `group:"Connection" placeholder:"FILE" help:"File that holds the password (default: the URL's password, LEVERET_PASSWORD_FILE, LEVERET_PASSWORD, or a prompt)."`
	CAFile       string        `group:"Connection" name:"ca-file" placeholder:"FILE" help:"Authorities to trust for HTTPS, in PEM (default: LEVERET_CA_FILE, or the system's)."`
	Timeout      time.Duration `group:"Connection" placeholder:"TIME" default:"2m" help:"Longest wait for an answer (default: ${default})."`
	JSON         bool          `name:"json" help:"Print JSON, for scripts."`
}

// inVHost holds the flags of a command on an object of a virtual host.
type inVHost struct {
	connection
	VHost string `name:"vhost" short:"V" default:"/" placeholder:"NAME" help:"The virtual host (default: ${default})."`
}

func (c *connection) connect(ctx context.Context, p *Process) (*management.Client, error) {
	return login{
		url:              cmp.Or(c.URL, p.variable(urlVariable), defaultURL),
		user:             c.User,
		defaultUser:      p.variable(userVariable),
		passwordFile:     c.PasswordFile,
		defaultFile:      p.variable(passwordFileVariable),
		passwordFlag:     "--password-file",
		passwordVariable: passwordVariable,
		caFile:           cmp.Or(c.CAFile, p.variable(caFileVariable)),
		timeout:          c.Timeout,
	}.connect(ctx, p)
}

// change makes one change at the broker, and says so. What it does is a phrase
// such as `delete queue "q"`.
func (c *connection) change(ctx context.Context, p *Process, what string, apply func(*management.Client) error) error {
	client, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	if err := apply(client); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if c.JSON {
		return printJSON(p.Stdout, map[string]string{"done": what})
	}
	_, err = fmt.Fprintln(p.Stdout, "Done:", plain.Text(what))
	return err
}

func (c *connection) put(ctx context.Context, p *Process, what, path string, body any) error {
	return c.change(ctx, p, what, func(client *management.Client) error { return client.Put(ctx, path, body) })
}

func (c *connection) delete(ctx context.Context, p *Process, what, path string) error {
	return c.change(ctx, p, what, func(client *management.Client) error { return client.Delete(ctx, path) })
}

// about is the phrase for an action on an object of the virtual host.
func (c *inVHost) about(action, name string) string {
	return fmt.Sprintf("%s %q in virtual host %q", action, name, c.VHost)
}

// A login is all that is known of how to reach one broker. A flag wins over the
// URL's login, and that over the defaults, which come from variables.
type login struct {
	url                            string
	user, defaultUser              string
	passwordFile, defaultFile      string
	passwordFlag, passwordVariable string
	caFile                         string
	timeout                        time.Duration
}

func (l login) connect(ctx context.Context, p *Process) (*management.Client, error) {
	at, err := management.ParseURL(l.url)
	if err != nil {
		return nil, codedError{err, ExitUsage}
	}
	config, err := trust(l.caFile)
	if err != nil {
		return nil, codedError{err, ExitUsage}
	}
	user := cmp.Or(l.user, at.User.Username(), l.defaultUser)
	file := cmp.Or(l.passwordFile, l.defaultFile)
	password, inURL := at.User.Password()
	switch {
	case inURL && l.passwordFile == "" && user == at.User.Username():
	case user == "" && file == "" && p.variable(l.passwordVariable) == "":
		password = guest
	default:
		what := fmt.Sprintf("password of %s at %s", cmp.Or(user, guest), at.Host)
		if password, err = p.password(ctx, what, l.passwordFlag, file, l.passwordVariable); err != nil {
			return nil, err
		}
	}
	return management.New(at, cmp.Or(user, guest), password, config, l.timeout), nil
}

// trust returns TLS settings that trust the authorities in a file, or else the
// system's.
func trust(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return &tls.Config{}, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}
