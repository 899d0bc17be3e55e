package ablo

import (
	"context"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
)

// Log reads the changes that the key may see, oldest first.
type Log struct{ client *Client }

// LogDelivery counts the changes Recorded in the last WindowSeconds, and those
// that were Unroutable to any subscriber, with the latest as a Sample.
type LogDelivery = api.LogDelivery

// LogFilter selects changes. Every field is optional.
type LogFilter struct {
	// Model is a key in the schema.
	Model string
	Op    ChangeOp
	// Since leaves out changes made before it.
	Since time.Time
}

// Start is where to begin in the log. Its zero value is [FromBeginning].
type Start struct {
	cursor string
	now    bool
	err    error
}

const firstCursor = "0.0"

// FromBeginning starts at the oldest change that the log keeps.
func FromBeginning() Start { return Start{} }

// FromNow starts after the newest change, as of the server's first answer to
// the loop. To fix that point before the loop starts, use [Log.Head].
func FromNow() Start { return Start{now: true} }

// AfterPosition starts after a log position, such as the Stamp of a list's
// first [Page]. The position of a receipt would skip what others wrote before it.
func AfterPosition(stamp int64) Start {
	return Start{cursor: strconv.FormatInt(stamp, 10) + ".0", err: checkStamp(stamp)}
}

// AfterCursor starts after the change with this Cursor. An empty one, as when
// none was saved yet, starts at the beginning.
func AfterCursor(cursor string) Start { return Start{cursor: strings.TrimSpace(cursor)} }

// Delivery reports how many recent changes could reach no subscriber.
func (l Log) Delivery(ctx context.Context, opts ...CallOption) (LogDelivery, error) {
	type reply struct {
		LogDelivery
		Recorded *int64 `json:"recorded"`
	}
	o := collect(opts)
	got, _, err := fetch(ctx, l.client.pipe, built(api.NewGetLogDeliveryRequest(l.client.pipe.Server())), &o.Options, func(r *reply) bool { return r.Recorded != nil })
	if err == nil {
		got.LogDelivery.Recorded = *got.Recorded
	}
	return got.LogDelivery, err
}

// Head returns a cursor for the present end of the log, even an empty one.
func (l Log) Head(ctx context.Context, opts ...CallOption) (string, error) {
	r := l.reader(FromNow(), LogFilter{}, opts)
	err := r.pin(ctx)
	return r.cursor, err
}

// All ranges over the changes from start to the present end of the log. Nothing
// is sent before the loop starts. A failure is yielded once and ends the loop.
// A start past the end of the log gives [ErrLogRestored].
func (l Log) All(ctx context.Context, start Start, filter LogFilter, opts ...CallOption) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) { l.reader(start, filter, opts).catchUp(ctx, yield) }
}
