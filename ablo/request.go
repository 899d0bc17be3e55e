package ablo

import (
	"context"
	"net/http"

	"github.com/surewrite/surewrite/internal/pipeline"
)

const jsonType = "application/json"

// request is a generated builder's result and the body to send with it.
type request = pipeline.Request

// built takes the two results of a generated builder.
func built(req *http.Request, err error) request { return pipeline.Built(req, err) }

// fetch sends r and decodes the reply. See pipeline.Fetch.
func fetch[R any](ctx context.Context, pipe *pipeline.Pipeline, r request, o *pipeline.Options, whole func(*R) bool) (R, pipeline.Result, error) {
	return pipeline.Fetch(ctx, pipe, r, o, whole)
}

// optional returns nil for a zero value, which the builders then leave out.
func optional[V comparable](value V) *V {
	var zero V
	if value == zero {
		return nil
	}
	return &value
}
