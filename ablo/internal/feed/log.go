package feed

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Source is what the feed needs of a client.
type Source struct {
	// Pipe carries the reads. Minter has the client's own key, and differs from Pipe if Participant is narrow.
	Pipe, Minter *pipeline.Pipeline
	Names        *read.Names
	Participant  mint.Scope
	ExclusiveKey bool
	Identity     func(context.Context) (api.Identity, error)
}

// Log is the log as one client sees it. The type ablo.Log is defined as this one, which hides these
// methods from users. Our own packages get them back with a conversion: feed.Log(client.Log).
type Log struct{ source *Source }

// New returns the log of a client.
func New(source Source) Log { return Log{&source} }

// Pipe returns the pipeline that carries the log's reads.
func (l Log) Pipe() *pipeline.Pipeline { return l.source.Pipe }

// Start is where to begin. Its zero value is the oldest change that the log keeps.
type Start struct {
	cursor string // as the server takes it
	change fingerprint
	now    bool
	err    error
}

// Now starts after the newest change.
func Now() Start { return Start{now: true} }

// AfterPosition starts after a position.
func AfterPosition(position int64) Start { return Start{cursor: cursorAt(position)} }

// AfterCursor starts after the change that a saved cursor names.
func AfterCursor(saved string) Start {
	saved = strings.TrimSpace(saved)
	change, err := parseFingerprint(saved)
	return Start{cursor: serverCursor(saved), change: change, err: err}
}

// Refusing returns s with a fault in the caller's input, if err is one. A read from such a start sends nothing.
func (s Start) Refusing(err error) Start {
	s.err = cmp.Or(s.err, err)
	return s
}

// Query selects changes. Every field is optional.
type Query struct {
	Start           Start
	Filter          api.ListLogEntriesParams
	Options         pipeline.Options
	waitsOutOutages bool
}

// Head returns a cursor for the present end of the log.
func (l Log) Head(ctx context.Context, options pipeline.Options) (string, error) {
	r := l.reader(Query{Start: Now(), Options: options})
	err := r.resolveNow(ctx)
	return formatCursor(r.cursor, r.start), err
}

// All yields the changes up to the present end of the log. Any failure ends it.
func (l Log) All(ctx context.Context, q Query) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) { l.reader(q).catchUp(ctx, yield) }
}

// idlePause is the pause between polls that find nothing, while the rate limit has plenty of room.
const idlePause = 500 * time.Millisecond

// Watch polls the log without end, and waits out outages. A second loop goes on where the first one stopped.
func (l Log) Watch(ctx context.Context, q Query) iter.Seq2[Change, error] {
	q.waitsOutOutages = true
	r := l.reader(q)
	if trace, _ := ctx.Value(traceKey{}).(Trace); trace.CaughtUp != nil {
		r.landmarks.reached = trace.CaughtUp
	}
	ctx = pipeline.Polling(ctx)
	return func(yield func(Change, error) bool) {
		pauses := pipeline.Backoff{Min: 20 * time.Millisecond, Max: idlePause}
		deliver := func(change Change, err error) bool {
			pauses.Reset()
			l.source.Pipe.ObserveLag(ctx, change.Model, change.At)
			return yield(change, err)
		}
		for r.catchUp(ctx, deliver) {
			TraceFrom(ctx).CaughtUp(r.askedAt)
			pause := pauses.Next()
			pause = max(pause, l.source.Pipe.PollPause(pause > idlePause/2))
			_ = pipeline.Sleep(ctx, pause) // the next request reports an ended context
		}
	}
}

// Trace has the fields of ablo.FeedTrace, which documents them.
type Trace struct {
	CaughtUp func(asOf time.Time)
	Failed   func(error)
}

type traceKey struct{}

// WithTrace returns a context that carries trace.
func WithTrace(ctx context.Context, trace Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

// TraceFrom returns the trace of ctx. Neither of its functions is nil.
func TraceFrom(ctx context.Context) Trace {
	trace, _ := ctx.Value(traceKey{}).(Trace)
	if trace.CaughtUp == nil {
		trace.CaughtUp = func(time.Time) {}
	}
	if trace.Failed == nil {
		trace.Failed = func(error) {}
	}
	return trace
}
