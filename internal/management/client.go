// Package management is a client of the management API that Leveret and
// RabbitMQ share. No error of it holds a password.
package management

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxAnswerBytes = 1 << 30
	// RabbitMQ can fail a read that meets an object being deleted.
	readAttempts = 3
	retryPause   = 200 * time.Millisecond
)

// A Client calls one broker's API as one user.
type Client struct {
	URL            *url.URL // without a login, and without /api
	User, Password string
	TLS            *tls.Config

	http *http.Client
}

// ParseURL reads the address of an API, which may hold a login. Its error quotes
// none of it, since a mistake can leave the password in any part.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.RawQuery != "" || strings.Contains(u.EscapedPath()+u.Fragment, "@") {
		return nil, errors.New("the URL must be that of the management API, such as http://user@host:15672, with special characters percent-encoded")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api")
	u.RawPath, u.Fragment = "", "" // the console's pages differ by fragment
	return u, nil
}

// New returns a client of the API at a URL from ParseURL. It gives up on a
// request after timeout.
func New(at *url.URL, user, password string, config *tls.Config, timeout time.Duration) *Client {
	bare := *at
	bare.User = nil
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config.Clone()
	return &Client{URL: &bare, User: user, Password: password, TLS: config, http: &http.Client{
		Transport: transport,
		Timeout:   timeout,
		// A redirect would turn a change into a GET, which then seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Path joins names into a path below /api/.
func Path(names ...string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.PathEscape(name)
	}
	return strings.Join(escaped, "/")
}

// Get decodes the answer at a path, which may end in a query.
func (c *Client) Get(ctx context.Context, path string, answer any) (err error) {
	for attempt := range readAttempts {
		time.Sleep(time.Duration(attempt) * retryPause)
		if err = c.Call(ctx, http.MethodGet, path, nil, answer); Status(err) != http.StatusInternalServerError {
			break
		}
	}
	return err
}

// Put creates or changes an object.
func (c *Client) Put(ctx context.Context, path string, body any) error {
	return c.Call(ctx, http.MethodPut, path, body, nil)
}

// Delete removes an object.
func (c *Client) Delete(ctx context.Context, path string) error {
	return c.Call(ctx, http.MethodDelete, path, nil, nil)
}

// Call makes one request. A body of type []byte is sent as it is, and any other
// as JSON. The body and the answer may be nil.
func (c *Client) Call(ctx context.Context, method, path string, body, answer any) error {
	request, err := c.newRequest(ctx, method, path, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return c.unreachable(ctx, err)
	case len(data) > maxAnswerBytes:
		return fmt.Errorf("the answer of %s is over %d bytes", c.URL, maxAnswerBytes)
	case response.StatusCode/100 != 2:
		return c.refusal(response, data)
	case answer == nil:
		return nil
	}
	if err := decode(data, answer); err != nil {
		return fmt.Errorf("%s does not answer as a management API does: %w", c.URL, err)
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, method, path string, body any) (*http.Request, error) {
	// Without one of its names, a path can be that of another object.
	if names, _, _ := strings.Cut(path, "?"); strings.Contains(names+"/", "//") {
		return nil, errors.New("a name is empty")
	}
	data, raw := body.([]byte)
	if !raw && body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL.String()+"/api/"+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.User, c.Password)
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// decode keeps numbers as text, which loses no digits of a 64-bit integer.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
