// Package read reads rows as they are stored, alone or in batches, and tells which
// names in the schema are of one model. It knows no row type.
package read

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Row is a row with every field that the server sent. Data is nil if the row is missing.
type Row struct {
	ID    string
	Data  json.RawMessage
	Stamp int64
}

// Target is a row of some model, to be filled in by a read.
type Target struct {
	Model string
	Row
}

// NewTarget returns a target of which only the model and the id are known.
func NewTarget(model, id string) *Target { return &Target{model, Row{ID: id}} }

// Reader makes reads with one pipeline and one call's options.
type Reader struct {
	Pipe    *pipeline.Pipeline
	Options pipeline.Options
}

// rawReply is the reply to the read of one row.
type rawReply struct {
	api.ModelRead
	Data  *json.RawMessage `json:"data"`
	Stamp *int64           `json:"stamp"`
}

func (reply *rawReply) row(id string) Row {
	row := Row{ID: id, Stamp: *reply.Stamp}
	if reply.Data != nil {
		row.Data = *reply.Data
	}
	return row
}

// rawPage is the reply to a list.
type rawPage struct {
	api.ModelPage
	Data []json.RawMessage `json:"data"`
}

// Row reads one row. A missing row gives ErrNotFound, beside its stamp if the server gave one.
func (r Reader) Row(ctx context.Context, model, id string) (Row, error) {
	return r.Get(ctx, model, id, nil)
}

// Get is Row for a caller that can decode a whole reply in one pass. If the read has a request
// of its own and decode reports that it found the row, Get returns an empty Row and no error.
func (r Reader) Get(ctx context.Context, model, id string, decode func(body []byte) bool) (Row, error) {
	shared := r.shared()
	underWay := shared.underWay.Add(1)
	defer shared.underWay.Add(-1)
	if underWay > 1 {
		reply, err := r.shareRead(ctx, readOf(model, id), underWay)
		if err != nil {
			return Row{}, err
		}
		if reply != nil {
			return found(reply.row(id), model, pipeline.Result{Status: http.StatusOK})
		}
	}
	return r.alone(ctx, model, id, decode)
}

func (r Reader) alone(ctx context.Context, model, id string, decode func(body []byte) bool) (Row, error) {
	req := pipeline.Built(api.NewGetModelRowRequest(r.Pipe.Server(), model, id)).Checking("row id", id).Checking("model name", model)
	var reply *rawReply
	result, err := r.Pipe.Send(ctx, pipeline.Call{Request: req, Options: r.Options, Accept: func(answer pipeline.Reply) error {
		if decode != nil && decode(answer.Body) {
			return nil
		}
		reply = new(rawReply)
		if err := codec.Unmarshal(answer.Body, reply); err != nil || reply.Stamp != nil {
			return err
		}
		return fmt.Errorf(`%w: a row has "data" and "stamp"`, pipeline.ErrMalformed)
	}})
	if err != nil || reply == nil {
		return Row{}, err
	}
	return found(reply.row(id), model, result)
}

func found(row Row, model string, result pipeline.Result) (Row, error) {
	if row.Data == nil {
		return row, refusal.NoRow(result, model, row.ID)
	}
	return row, nil
}
