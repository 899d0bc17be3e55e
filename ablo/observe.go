package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/surewrite/surewrite/internal/codec"
)

// observe reads a row so that it can be guarded. A missing row has a stamp and no Data.
func (c *Client) observe(ctx context.Context, model, id string, o *options) (rawRow, error) {
	rows := NewModel[json.RawMessage](c, model)
	row, err := rows.get(ctx, id, o)
	refusal, _ := errors.AsType[*Error](err)
	switch {
	case !errors.Is(err, ErrNotFound):
		return row, err
	case refusal.Status == http.StatusOK:
		return row, nil
	}
	// A 404 has no stamp, but a list has.
	page, err := listRow(ctx, rows, id, o)
	if len(page.Rows) > 0 {
		return page.Rows[0], err
	}
	return rawRow{ID: id, Stamp: page.Stamp}, err
}

// hasMoved reports whether a row has changed since it was observed.
func (c *Client) hasMoved(ctx context.Context, model string, seen rawRow, o *options) (bool, error) {
	// A list can give the row's own stamp, where a read may give only the log's head.
	page, err := listRow(ctx, NewModel[json.RawMessage](c, model), seen.ID, o)
	if err != nil {
		return false, err
	}
	var now rawRow
	if len(page.Rows) > 0 {
		if now = page.Rows[0]; now.Stamp <= seen.Stamp || now.Stamp < page.Stamp {
			return now.Stamp > seen.Stamp, nil
		}
	} else if now, err = c.observe(ctx, model, seen.ID, o); err != nil { // lists may leave out archived rows
		return false, err
	}
	// With no stamp to go by, a change that was undone again goes unseen.
	var was, is Fields
	_, _ = codec.Unmarshal(seen.Data, &was), codec.Unmarshal(now.Data, &is) // a missing row stays nil
	return !reflect.DeepEqual(was, is), nil
}

func listRow(ctx context.Context, rows *Model[json.RawMessage], id string, o *options) (Page[json.RawMessage], error) {
	params, err := Query{Where: []Clause{Eq("id", id)}}.params()
	if err != nil {
		return Page[json.RawMessage]{}, prefixed(err)
	}
	page, err := rows.page(ctx, &params, o)
	if len(page.Rows) > 0 && page.Rows[0].ID != id {
		return Page[json.RawMessage]{}, errors.New("ablo: the server ignored a filter on the row id")
	}
	return page, err
}
