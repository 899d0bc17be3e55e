package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/codec"
)

// observe reads a row so that it can be guarded. A missing row has a stamp and no Data.
func (c *Client) observe(ctx context.Context, model, id string, o *options) (rawRow, error) {
	row, err := NewModel[json.RawMessage](c, model).get(ctx, id, o)
	refusal, _ := errors.AsType[*Error](err)
	switch {
	case !errors.Is(err, ErrNotFound):
		return row, err
	case refusal.Status == http.StatusOK:
		return row, nil
	}
	// A 404 has no stamp, but a list has.
	row, _, err = c.listRow(ctx, model, id, o)
	return row, err
}

// hasMoved reports whether a row has changed since it was observed.
func (c *Client) hasMoved(ctx context.Context, model string, seen rawRow, o *options) (bool, error) {
	// A list can give the row's own stamp, where a read may give only the log's head.
	now, ownStamp, err := c.listRow(ctx, model, seen.ID, o)
	if err == nil && now.Data == nil { // lists may leave out archived rows
		now, err = c.observe(ctx, model, seen.ID, o)
	}
	switch {
	case err != nil:
		return false, err
	case (now.Data == nil) != (seen.Data == nil):
		return true, nil
	case ownStamp || now.Stamp <= seen.Stamp:
		return now.Stamp > seen.Stamp, nil
	}
	// With no stamp to go by, a change that was undone again goes unseen.
	var was, is Fields
	_, _ = codec.Unmarshal(seen.Data, &was), codec.Unmarshal(now.Data, &is) // a missing row stays nil
	return !reflect.DeepEqual(was, is), nil
}

// listRow finds a row by a list. Its stamp is the log's head, unless ownStamp.
func (c *Client) listRow(ctx context.Context, model, id string, o *options) (row rawRow, ownStamp bool, err error) {
	params, err := Query{Where: []Clause{Eq("id", id)}}.params()
	if err != nil {
		return row, false, prefixed(err)
	}
	req := built(api.NewListModelRowsRequest(c.pipe.Server(), model, &params))
	page, _, err := fetch(ctx, c.pipe, req, &o.Options, func(p *pageReply[json.RawMessage]) bool { return p.Data != nil })
	if row = (rawRow{ID: id, Stamp: page.Stamp}); err != nil || len(page.Data) == 0 {
		return row, false, err
	}
	var listed struct {
		ID string `json:"id"`
	}
	if row.Data = page.Data[0]; codec.Unmarshal(row.Data, &listed) != nil || listed.ID != id {
		return rawRow{}, false, errors.New("ablo: the server ignored a filter on the row id")
	}
	if ownStamp = len(page.Evidence) > 0 && page.Evidence[0].ID == id; ownStamp {
		row.Stamp = page.Evidence[0].Stamp
	}
	return row, ownStamp, nil
}
