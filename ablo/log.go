package ablo

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/feed"
)

// Log reads the changes that the key may see, oldest first.
type Log feed.Log

func newLog(c *Client) Log {
	return Log(feed.New(feed.Source{
		Pipe: c.pipe, Minter: c.minter, Names: c.names, Participant: c.settings.participant, ExclusiveKey: c.settings.exclusiveKey,
		Identity: func(ctx context.Context) (Identity, error) { return c.Identity(ctx) },
	}))
}

// ErrLogRestored means that the log no longer holds the history that a reader
// has followed: the server was restored to an earlier point, it has dropped the
// change that a cursor names, or the cursor is from another branch or from a key
// that sees more. Take a new cursor from [Log.Head], list the rows again, and start after it.
//
// A loop notices a restore that undid the change that it last delivered, or that its cursor names, even
// if the log has grown past it again. A filtered watch that lost only other changes notices once a
// change that it selects lands behind its position. These cases go unnoticed:
//
//   - The log was restored and grew past an [AfterPosition], or a cursor of v0.2.0, before the loop
//     began.
//   - The last change was made again with the same position, time and data. A cursor from a stream or a
//     webhook compares only the row, the kind and the time to within a second.
//   - The log dropped changes that a running feed, or one that starts from a position, had yet to read.
//
// To pass a place to a key that sees less, use AfterPosition with the change's Position.
var ErrLogRestored = feed.ErrRestored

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
type Start feed.Start

// FromBeginning starts at the oldest change that the log keeps.
func FromBeginning() Start { return Start{} }

// FromNow starts after the newest change, as of the server's first answer to
// the loop. To fix that point before the loop starts, use [Log.Head].
func FromNow() Start { return Start(feed.Now()) }

// AfterPosition starts after a log position, such as the Stamp of a list's
// first [Page]. The position of a receipt would skip what others wrote before it.
// A position cannot show that the log was restored and has grown past it. A cursor from [Log.Head] can.
func AfterPosition(stamp int64) Start {
	return Start(feed.AfterPosition(stamp).Refusing(checkStamp(stamp)))
}

// AfterCursor starts after the change with this Cursor. An empty one, as when
// none was saved yet, starts at the beginning. If the log no longer holds that
// change, the loop ends with [ErrLogRestored] before it yields any.
// One that is cut short inside its check gives [ErrInvalid].
func AfterCursor(saved string) Start { return Start(feed.AfterCursor(saved)) }

// Delivery reports how many recent changes could reach no subscriber.
func (l Log) Delivery(ctx context.Context, opts ...CallOption) (LogDelivery, error) {
	type reply struct {
		LogDelivery
		Recorded *int64 `json:"recorded"`
	}
	o, pipe := collect(opts), feed.Log(l).Pipe()
	got, _, err := fetch(ctx, pipe, built(api.NewGetLogDeliveryRequest(pipe.Server())), &o.Options, func(r *reply) bool { return r.Recorded != nil })
	if err == nil {
		got.LogDelivery.Recorded = *got.Recorded
	}
	return got.LogDelivery, err
}

// Head returns a cursor for the present end of the log, even an empty one.
func (l Log) Head(ctx context.Context, opts ...CallOption) (string, error) {
	return feed.Log(l).Head(ctx, collect(opts).Options)
}

// All ranges over the changes from start to the present end of the log. Nothing
// is sent before the loop starts. A failure is yielded once and ends the loop.
// A start past the end of the log, or a cursor whose change was undone, gives [ErrLogRestored].
func (l Log) All(ctx context.Context, start Start, filter LogFilter, opts ...CallOption) iter.Seq2[Change, error] {
	return publicChanges(feed.Log(l).All(ctx, filter.query(start, opts)))
}

// Watch is [Log.All] without an end: it yields each change once, in order, as
// it happens, and waits out an outage of any length. Unless you leave the loop,
// it ends with an error: the context's, a refusal that a repeat would not
// cure, a reply that cannot be read, or a credential source that fails before
// the first answer. A log that was restored gives [ErrLogRestored], and a model
// that does not exist the server's refusal.
// [WithLogger] gets a warning for each wait in an outage.
//
// The iterator keeps its place, so a second loop over it goes on where the
// first one stopped. Run one loop over it at a time.
func (l Log) Watch(ctx context.Context, start Start, filter LogFilter, opts ...CallOption) iter.Seq2[Change, error] {
	return publicChanges(feed.Log(l).Watch(ctx, filter.query(start, opts)))
}

func (f LogFilter) query(start Start, opts []CallOption) feed.Query {
	q := feed.Query{Options: collect(opts).Options}
	q.Start = feed.Start(start).Refusing(checkChoice("filter's Op", f.Op, "a kind of change, such as ChangeCreate"))
	q.Filter = api.ListLogEntriesParams{Model: optional(strings.ToLower(f.Model)), Op: optional(f.Op)}
	if !f.Since.IsZero() {
		q.Filter.Since = new(f.Since.UTC().Format(time.RFC3339Nano))
	}
	return q
}

func publicChanges(changes iter.Seq2[feed.Change, error]) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		changes(func(change feed.Change, err error) bool { return yield(Change(change), err) })
	}
}

// Watch is [Log.Watch] for the rows of this model. A change that does not fit
// T ends the loop with an error, beside an event whose Cursor leads past it.
func (m *Model[T]) Watch(ctx context.Context, start Start, opts ...CallOption) iter.Seq2[Event[T], error] {
	events := m.core.watch(ctx, start, opts)
	return func(yield func(Event[T], error) bool) {
		events(func(event anyEvent, err error) bool { return yield(typedEvent[T](event), err) })
	}
}

func (m *anyModel) watch(ctx context.Context, start Start, opts []CallOption) iter.Seq2[anyEvent, error] {
	start = Start(feed.Start(start).Refusing(m.onModel(request{}).Err))
	// The server selects the model, so it does not matter how its replies spell it.
	changes := m.client.Log.Watch(ctx, start, LogFilter{Model: m.name}, opts...)
	return func(yield func(anyEvent, error) bool) {
		for change, err := range changes {
			if !feed.Change(change).OfRow() {
				continue
			}
			var event anyEvent
			if err == nil {
				event, err = m.decodeEvent(change)
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

// FeedTrace hears what a Watch or a realtime stream does between changes. Its
// functions run on the loop's goroutine, and either may be nil.
type FeedTrace struct {
	// CaughtUp says that the loop has been given every change made before asOf,
	// by this process's clock, and no part of a commit without the rest.
	// A Watch that is behind says so along the way, with an asOf that may be long past.
	CaughtUp func(asOf time.Time)
	// Failed reports an outage that the feed is about to wait out.
	Failed func(error)
}

// WithFeedTrace returns a context under which feeds report to trace.
func WithFeedTrace(ctx context.Context, trace FeedTrace) context.Context {
	return feed.WithTrace(ctx, feed.Trace(trace))
}

// FeedTraceFrom returns the trace of ctx, for a feed of your own to report to. Neither function is nil.
func FeedTraceFrom(ctx context.Context) FeedTrace { return FeedTrace(feed.TraceFrom(ctx)) }
