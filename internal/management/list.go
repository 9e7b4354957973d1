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

type page struct {
	Items []Object `json:"items"`
	Count int      `json:"page_count"`
}

// UnmarshalJSON also takes a plain array, the answer of lists that have no pages.
func (p *page) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, &p.Items)
	}
	type fields page
	return json.Unmarshal(data, (*fields)(p))
}

// List returns a whole collection, fetched a page at a time, with only the named
// fields if there are any.
func (c *Client) List(ctx context.Context, path string, fields ...string) ([]Object, error) {
	query := url.Values{"page_size": {strconv.Itoa(pageSize)}}
	if len(fields) > 0 {
		query.Set("columns", strings.Join(fields, ","))
	}
	all := []Object{}
	for number := 1; ; number++ {
		query.Set("page", strconv.Itoa(number))
		var p page
		err := c.Get(ctx, path+"?"+query.Encode(), &p)
		if number > 1 && Status(err) == http.StatusBadRequest {
			return all, nil // the list has shrunk, and this page is gone
		} else if err != nil {
			return nil, err
		}
		if all = append(all, p.Items...); number >= p.Count {
			return all, nil
		}
	}
}
