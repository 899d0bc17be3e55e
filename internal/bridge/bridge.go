// Package bridge lends package realtime the insides of an ablo client, so that
// package ablo neither exports them nor links a WebSocket library.
package bridge

import (
	"context"
	"encoding/json"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Open takes an *ablo.Client or *ablo.Model and returns a new
// Link[ablo.Start, ablo.Change]. Package ablo sets it, so its types cannot be named here.
var Open func(source any) any

// Link is what one stream needs of its client.
type Link[Start, Change any] interface {
	// Pipeline is the client's own.
	Pipeline() *pipeline.Pipeline
	// Locate turns start into a log position and the last change up to there, or refuses a client that may not stream.
	Locate(ctx context.Context, start Start) (position int64, last Change, err error)
	// CheckHistory fails with ablo.ErrLogRestored unless the log still holds last, and
	// nothing after it up to through. A last with no Op stands only for its position.
	CheckHistory(ctx context.Context, last Change, through int64) error
	// Token returns the key for a socket: another than expired, if one can be had.
	Token(ctx context.Context, expired string) (string, error)
	// Scope says who the latest token acts as.
	Scope(ctx context.Context) (api.Authority, error)
	// Selects reports whether the source wants a change. A client wants all.
	Selects(ctx context.Context, change Change) (bool, error)
	// CatchUp yields the log's changes after a position, in spite of outages.
	CatchUp(ctx context.Context, after int64, yield func(Change, error) bool)
	// Refusal decodes an answer outside 2xx into an *ablo.Error.
	Refusal(reply pipeline.Reply) error
	// Outage reports whether err may pass by itself, and the wait that the
	// server asked for. heard says that the stream has worked before.
	Outage(err error, heard bool) (time.Duration, bool)
	// Cursor is the log's cursor for a position.
	Cursor(position int64) string
	// PlainData unwraps a row that was sent inside a string, and turns null into nil.
	PlainData(data json.RawMessage) json.RawMessage
}
