// Package bridge lends package realtime the insides of an ablo client, so that
// package ablo neither exports them nor links a WebSocket library.
package bridge

import (
	"context"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// opener is the function given to Register. Package ablo imports this one, so its types can only be type parameters here.
var opener any

// Register is called once, by package ablo as it is initialized.
func Register[Start, Change any](open func(source any, groups []string) Link[Start, Change]) {
	opener = open
}

// Open returns a new Link[ablo.Start, ablo.Change] to source, an *ablo.Client or *ablo.Model.
// groups are those that the stream follows, or nil for all.
func Open[Start, Change any](source any, groups []string) Link[Start, Change] {
	return opener.(func(any, []string) Link[Start, Change])(source, groups)
}

// Link is what one stream needs of its client.
type Link[Start, Change any] interface {
	Pipeline() *pipeline.Pipeline
	// Locate turns start into a log position and the last change up to there, or refuses a client that may not stream.
	Locate(ctx context.Context, start Start) (position int64, last Change, err error)
	// CheckHistory fails with ablo.ErrLogRestored unless the log still holds last, and
	// nothing after it up to through. A last with no Op stands for what Locate found at its position.
	CheckHistory(ctx context.Context, last Change, through int64) error
	// Token returns the key for a socket. It renews the key that equals expired, if it can.
	Token(ctx context.Context, expired string) (string, error)
	// Scope says who the latest token acts as.
	Scope(ctx context.Context) (api.Authority, error)
	// Narrow reports whether the socket is meant to carry less than the log.
	Narrow() bool
	// MayHide reports whether the socket may lack changes that the caller expects.
	MayHide() bool
	// CheckHidden fails if the log has such a change above after and up to through, at a position that is not in sent.
	CheckHidden(ctx context.Context, after, through int64, sent map[int64]bool) error
	// Selects reports whether the source wants a change. A client wants all.
	Selects(ctx context.Context, change Change) (bool, error)
	// CatchUp yields the log's changes after a position, in spite of outages.
	CatchUp(ctx context.Context, after int64, yield func(Change, error) bool)
	// Refusal decodes an answer outside 2xx into an *ablo.Error.
	Refusal(reply pipeline.Reply) error
	// Outage reports whether err may pass by itself, and the wait that the
	// server asked for. heard says that the stream has worked before.
	Outage(err error, heard bool) (time.Duration, bool)
	// Normalize gives a change from the socket a Cursor, and the form of data that it has in the log.
	Normalize(change Change) Change
}
