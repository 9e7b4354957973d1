package management

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// pageSize is the most that RabbitMQ allows.
const pageSize = 500

// An Object is a JSON object of the API.
type Object map[string]any

// UnmarshalJSON also takes [], which RabbitMQ writes for some empty objects.
func (o *Object) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		*o = Object{}
		return nil
	}
	return decode(data, (*map[string]any)(o))
}

// Field returns the value at a path such as message_stats.publish, or nil.
func (o Object) Field(path string) any {
	var value any = map[string]any(o)
	for name := range strings.SplitSeq(path, ".") {
		parent, _ := value.(map[string]any)
		value = parent[name]
	}
	return value
}

// Text returns a field that is a string, or else "".
func (o Object) Text(path string) string {
	text, _ := o.Field(path).(string)
	return text
}

// Int returns a field that is a whole number.
func (o Object) Int(path string) (int64, bool) {
	number, _ := o.Field(path).(json.Number)
	n, err := number.Int64()
	return n, err == nil
}

// List returns a whole collection, with only the named fields if there are any.
func (c *Client) List(ctx context.Context, path string, fields ...string) (all []Object, err error) {
	err = c.Get(ctx, path+"?"+only(fields).Encode(), &all)
	return all, err
}

// ListByPage is List in several requests, none of which is large. RabbitMQ has
// pages only below queues, exchanges, connections and channels.
func (c *Client) ListByPage(ctx context.Context, path string, fields ...string) ([]Object, error) {
	query := only(fields)
	query.Set("page_size", strconv.Itoa(pageSize))
	all := []Object{}
	for number := 1; ; number++ {
		query.Set("page", strconv.Itoa(number))
		var page struct {
			Items []Object `json:"items"`
			Count int      `json:"page_count"`
		}
		err := c.Get(ctx, path+"?"+query.Encode(), &page)
		if number > 1 && Status(err) == http.StatusBadRequest {
			return all, nil // the list has shrunk, and this page is gone
		} else if err != nil {
			return nil, err
		}
		if all = append(all, page.Items...); number >= page.Count {
			return all, nil
		}
	}
}

func only(fields []string) url.Values {
	if len(fields) == 0 {
		return url.Values{}
	}
	return url.Values{"columns": {strings.Join(fields, ",")}}
}
