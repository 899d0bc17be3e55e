package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// listedPage is a page whose Rows still hold a place, with an ID and a Stamp, for each row that does not fit T.
type listedPage struct {
	Page[any]
	misfits map[string]error // by row id
}

// fitting returns the page without its misfits, and their errors.
func (p listedPage) fitting() (Page[any], error) {
	if len(p.misfits) == 0 {
		return p.Page, nil
	}
	var errs []error
	p.Rows = slices.DeleteFunc(p.Rows, func(row anyRow) bool {
		errs = append(errs, p.misfits[row.ID])
		return p.misfits[row.ID] != nil
	})
	return p.Page, errors.Join(errs...)
}

func (m *anyModel) page(ctx context.Context, params *api.ListModelRowsParams, o *options) (page listedPage, err error) {
	req := m.onModel(built(api.NewListModelRowsRequest(m.client.pipe.Server(), m.name, params)))
	_, err = m.client.pipe.Send(ctx, pipeline.Call{Request: req, Options: o.Options, Accept: func(reply pipeline.Reply) (err error) {
		if page.Page, err = m.pageFrom(reply.Body); err != nil {
			page, err = m.decodeRowByRow(reply.Body)
		}
		return err
	}})
	if tx := write.TransactionOf(ctx); tx != nil {
		for _, row := range page.Rows {
			m.in(tx, o.Options).tx.NoteListed(row.ID, row.Stamp)
		}
	}
	return page, err
}

// decodeRowByRow reads a page that did not decode as a whole, so that one bad row hides no other.
func (m *anyModel) decodeRowByRow(body []byte) (listedPage, error) {
	raw, err := rawRows.pageFrom(body)
	page := listedPage{Page[any]{make([]anyRow, len(raw.Rows)), raw.NextCursor, raw.HasMore, raw.Stamp}, map[string]error{}}
	for i, stored := range raw.Rows {
		row, unfit := m.decodeRow(rawRow{ID: stored.ID, Data: *stored.Data.(*json.RawMessage), Stamp: stored.Stamp})
		if unfit != nil {
			row, page.misfits[stored.ID] = anyRow{ID: stored.ID, Stamp: stored.Stamp}, unfit
		}
		page.Rows[i] = row
	}
	return page, err
}

func (t rowType) pageFrom(body []byte) (Page[any], error) {
	reply, hasMore, rows, err := t.decodePage(body)
	switch {
	case err != nil:
		return Page[any]{}, err
	case rows == nil || hasMore == nil:
		return Page[any]{}, fmt.Errorf(`%w: a page has "data" and "has_more"`, pipeline.ErrMalformed)
	case *hasMore && reply.NextCursor == "":
		return Page[any]{}, errors.New("it reports more rows but has no cursor")
	}
	lacksIDs := false
	for i := range rows {
		row := &rows[i]
		t.shape.NilNulls(row.Data)
		row.ID, row.Stamp = t.shape.ID(row.Data), reply.Stamp
		lacksIDs = lacksIDs || row.ID == ""
	}
	if lacksIDs {
		if err := fillIDs(rows, body); err != nil {
			return Page[any]{}, err
		}
	}
	fillStamps(rows, reply.Evidence)
	return Page[any]{Rows: rows, NextCursor: reply.NextCursor, HasMore: *hasMore, Stamp: reply.Stamp}, nil
}

// fillIDs reads the ids again for a T that does not keep them.
func fillIDs(rows []anyRow, body []byte) error {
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
func fillStamps(rows []anyRow, evidence []api.RowEvidence) {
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
