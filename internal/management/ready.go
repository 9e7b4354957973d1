package management

import (
	"context"
	"net/http"
)

// Ready returns nil if a Leveret broker lets clients connect. It sends no login.
func (c *Client) Ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL.String()+"/health/ready", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.refusal(response, nil)
	}
	return nil
}
