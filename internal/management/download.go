package management

import (
	"context"
	"io"
	"math"
	"net/http"
	"time"
)

// maxRefusalBytes is the most that is read of an answer which is not the download.
const maxRefusalBytes = 1 << 20

// Download posts to a path, and passes the answer to use as it arrives. The client's
// timeout is for each read, since the whole may take hours.
func (c *Client) Download(ctx context.Context, path string, use func(io.Reader) error) error {
	client, limit := *c.http, c.http.Timeout
	if client.Timeout = 0; limit <= 0 { // which to an http.Client is no limit
		limit = math.MaxInt64
	}
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	defer watchdog.Stop()
	request, err := c.newRequest(watched, http.MethodPost, path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		data, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status says enough
		return c.refusal(response, data)
	}
	return use(watchedReader{response.Body, watchdog, limit})
}

type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	limit    time.Duration
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.limit)
	defer r.watchdog.Stop()
	return r.Reader.Read(p)
}
