package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// pageReply decodes the rows straight into the caller's type.
type pageReply[T any] struct {
	api.ModelPage
	Data    []T   `json:"data"`
	HasMore *bool `json:"has_more"`
}

// listedPage is a page whose Rows still hold a place, with an ID and a Stamp, for each row that does not fit T.
type listedPage[T any] struct {
	Page[T]
	misfits map[string]error // by row id
}

// fitting returns the page without its misfits, and their errors.
func (p listedPage[T]) fitting() (Page[T], error) {
	if len(p.misfits) == 0 {
		return p.Page, nil
	}
	var errs []error
	p.Rows = slices.DeleteFunc(p.Rows, func(row Row[T]) bool {
		errs = append(errs, p.misfits[row.ID])
		return p.misfits[row.ID] != nil
	})
	return p.Page, errors.Join(errs...)
}

func (m *Model[T]) page(ctx context.Context, params *api.ListModelRowsParams, o *options) (page listedPage[T], err error) {
	req := m.onModel(built(api.NewListModelRowsRequest(m.client.pipe.Server(), m.name, params)))
	_, err = m.client.pipe.Send(ctx, pipeline.Call{Request: req, Options: o.Options, Accept: func(reply pipeline.Reply) (err error) {
		if page.Page, err = decodePage(reply.Body, m.shape.ID); err != nil {
			page, err = m.decodeRowByRow(reply.Body)
		}
		return err
	}})
	return page, err
}

// decodeRowByRow reads a page that did not decode as a whole, so that one bad row hides no other.
func (m *Model[T]) decodeRowByRow(body []byte) (listedPage[T], error) {
	raw, err := decodePage(body, func(*json.RawMessage) string { return "" })
	page := listedPage[T]{Page[T]{make([]Row[T], len(raw.Rows)), raw.NextCursor, raw.HasMore, raw.Stamp}, map[string]error{}}
	for i, stored := range raw.Rows {
		row, unfit := m.decodeRow(stored)
		if unfit != nil {
			row, page.misfits[stored.ID] = Row[T]{ID: stored.ID, Stamp: stored.Stamp}, unfit
		}
		page.Rows[i] = row
	}
	return page, err
}

func decodePage[T any](body []byte, idOf func(*T) string) (Page[T], error) {
	var reply pageReply[T]
	if err := rowjson.Decode(body, &reply); err != nil {
		return Page[T]{}, err
	}
	if reply.Data == nil || reply.HasMore == nil {
		return Page[T]{}, fmt.Errorf(`%w: a page has "data" and "has_more"`, pipeline.ErrMalformed)
	}
	if *reply.HasMore && reply.NextCursor == "" {
		return Page[T]{}, errors.New("it reports more rows but has no cursor")
	}
	rows, lacksIDs := make([]Row[T], len(reply.Data)), false
	for i := range rows {
		rows[i] = Row[T]{ID: idOf(&reply.Data[i]), Data: reply.Data[i], Stamp: reply.Stamp}
		lacksIDs = lacksIDs || rows[i].ID == ""
	}
	if lacksIDs {
		if err := fillIDs(rows, body); err != nil {
			return Page[T]{}, err
		}
	}
	fillStamps(rows, reply.Evidence)
	return Page[T]{Rows: rows, NextCursor: reply.NextCursor, HasMore: *reply.HasMore, Stamp: reply.Stamp}, nil
}

// fillIDs reads the ids again for a T that does not keep them.
func fillIDs[T any](rows []Row[T], body []byte) error {
	var ids struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if err := codec.Unmarshal(body, &ids); err != nil {
		return err
	}
	for i := range rows {
		if i >= len(ids.Data) || ids.Data[i].ID == "" {
			return errors.New("a row has no id")
		}
		rows[i].ID = ids.Data[i].ID
	}
	return nil
}

// fillStamps gives each row its own stamp, where the server sent one.
func fillStamps[T any](rows []Row[T], evidence []api.RowEvidence) {
	if len(evidence) == 0 {
		return
	}
	var byID map[string]int64 // needed only if the evidence is in another order
	for i := range rows {
		if i < len(evidence) && evidence[i].ID == rows[i].ID {
			rows[i].Stamp = evidence[i].Stamp
			continue
		}
		if byID == nil {
			byID = make(map[string]int64, len(evidence))
			for _, e := range evidence {
				byID[e.ID] = e.Stamp
			}
		}
		if stamp, ok := byID[rows[i].ID]; ok {
			rows[i].Stamp = stamp
		}
	}
}
