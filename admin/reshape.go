package admin

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
)

// shaped is a list whose paging, order and columns have been seen to.
type shaped []dict

// reshape gives paging, filters, sorting and columns to a list that has no shape,
// by way of its JSON. That does for those that are short, such as users.
func (r *request) reshape(answer reply) (reply, error) {
	if _, done := answer.body.(shaped); done || reflect.ValueOf(answer.body).Kind() != reflect.Slice ||
		!slices.ContainsFunc([]string{"page", "sort", "sort_reverse", "columns"}, r.query.Has) {
		return answer, nil
	}
	text, err := json.Marshal(answer.body)
	if err != nil {
		return reply{}, err
	}
	var items []dict
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&items) != nil {
		return answer, nil //nolint:nilerr // it is not a list of objects
	}
	fields := make(shape[dict])
	for _, item := range items {
		for key := range item {
			if fields[key] == nil {
				fields[key] = func(o dict) any { return o[key] }
			}
		}
	}
	return fields.listAll(r, func() ([]dict, error) { return items, nil })
}
