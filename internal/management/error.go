package management

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// ErrUnreachable marks an error after which the broker may or may not have
// carried out a request.
var ErrUnreachable = errors.New("no answer")

// A Refusal is an answer with a status other than 2xx.
type Refusal struct {
	Status      int      `json:"-"`
	Reason      string   `json:"reason"`
	Unsupported []string `json:"unsupported"` // by an import into Leveret
}

func (r *Refusal) Error() string { return r.Reason }

// Status returns the HTTP status of a refusal, and 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

func (c *Client) refusal(response *http.Response, body []byte) error {
	r := &Refusal{Status: response.StatusCode}
	_ = json.Unmarshal(body, r) // a proxy answers in HTML, which leaves the status to say why
	switch {
	case r.Status == http.StatusUnauthorized:
		r.Reason = fmt.Sprintf("%s refused the user %q: %s", c.URL, c.User, cmp.Or(r.Reason, "wrong name or password"))
	case r.Reason == "":
		r.Reason = fmt.Sprintf("%s answered %d %s", c.URL, r.Status, http.StatusText(r.Status))
	}
	return r
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, c.URL, err)
}
