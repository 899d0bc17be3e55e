package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/cursor"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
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
	cursor string // as the server takes it
	mark   cursor.Mark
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
// A position cannot show that the log was restored and has grown past it. A cursor from [Log.Head] can.
func AfterPosition(stamp int64) Start {
	return Start{cursor: cursor.At(stamp), err: checkStamp(stamp)}
}

// AfterCursor starts after the change with this Cursor. An empty one, as when
// none was saved yet, starts at the beginning. If the log no longer holds that
// change, the loop ends with [ErrLogRestored] before it yields any.
func AfterCursor(saved string) Start {
	saved = strings.TrimSpace(saved)
	mark, err := cursor.MarkOf(saved)
	return Start{cursor: cursor.Server(saved), mark: mark, err: err}
}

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
	return cursor.Format(r.cursor, r.start), err
}

// All ranges over the changes from start to the present end of the log. Nothing
// is sent before the loop starts. A failure is yielded once and ends the loop.
// A start past the end of the log, or a cursor whose change was undone, gives [ErrLogRestored].
func (l Log) All(ctx context.Context, start Start, filter LogFilter, opts ...CallOption) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) { l.reader(start, filter, opts).catchUp(ctx, yield) }
}

const minWatchPause, maxWatchPause = 20 * time.Millisecond, 500 * time.Millisecond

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
	r := l.reader(start, filter, opts)
	r.patient = true
	return func(yield func(Change, error) bool) {
		pauses := pipeline.Backoff{Min: minWatchPause, Max: maxWatchPause}
		active := func(change Change, err error) bool {
			pauses.Reset()
			l.client.pipe.ObserveLag(ctx, change.Model, change.At)
			return yield(change, err)
		}
		for r.catchUp(ctx, active) {
			FeedTraceFrom(ctx).CaughtUp(r.askedAt)
			_ = pipeline.Sleep(ctx, pauses.Next()) // the next request reports an ended context
		}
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
	if err := m.onModel(request{}).Err; err != nil {
		start.err = err
	}
	// The server selects the model, so it does not matter how its replies spell it.
	changes := m.client.Log.Watch(ctx, start, LogFilter{Model: m.name}, opts...)
	return func(yield func(anyEvent, error) bool) {
		for change, err := range changes {
			if !change.ofRow() {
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

// isOutage reports whether a read that failed may work later without the caller changing anything.
func isOutage(err error) bool {
	if e, refused := errors.AsType[*refusal.Error](err); refused {
		return e.Retryable() && e.Code != CodeQuotaExceeded
	}
	return !pipeline.IsPermanent(err)
}

// judgeOutage is isOutage for an error that may also come from the credential source or from
// decoding. Until the server has answered once (heard), those point to a wrong setup.
func judgeOutage(err error, heard bool) (retryAfter time.Duration, passing bool) {
	failed, fromSource := errors.AsType[sourceError](err)
	if fromSource {
		err = failed // and not the 401 that called for a new key
	}
	if e, refused := errors.AsType[*refusal.Error](err); refused {
		retryAfter = e.RetryAfter
	}
	_, notJSON := errors.AsType[*json.SyntaxError](err) // a gateway's error page, or a base URL that is not Ablo's
	_, misshapen := errors.AsType[*json.UnmarshalTypeError](err)
	hopeless := notJSON && !heard || misshapen || errors.Is(err, pipeline.ErrMalformed) || errors.Is(err, mint.ErrOtherParticipant)
	if fromSource {
		hopeless = !heard
	}
	return retryAfter, !hopeless && isOutage(err)
}
