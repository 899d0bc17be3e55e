package mirror

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

const defaultMaxRows = 5_000_000

// Option adjusts a mirror.
type Option func(*config)

type config struct {
	query    ablo.Query
	source   Source
	maxRows  int
	progress func(rows int)
}

func configure(client *ablo.Client, model string, opts []Option) (config, error) {
	c := config{source: watch(client, model), maxRows: defaultMaxRows, progress: func(int) {}}
	for _, apply := range opts {
		if apply != nil {
			apply(&c)
		}
	}
	if c.maxRows < 1 || c.source == nil || c.progress == nil {
		return c, fmt.Errorf("mirror: %w: MaxRows needs a number above zero, and From and OnProgress a function", ablo.ErrInvalid)
	}
	return c, nil
}

// Where keeps only the rows that match every clause. Rows enter and leave as they change.
//
// A row is read from the server if a clause needs the server's judgement, or if it enters by a change
// that lacks a field of your struct. If such rows change again during every read, the mirror knows no
// whole state to show. It keeps its last rows until that eases, and [Status.LastError] says so.
func Where(clauses ...ablo.Clause) Option {
	clauses = slices.Clone(clauses)
	return func(c *config) { c.query.Where = append(c.query.Where, clauses...) }
}

// MaxRows stops the mirror with [ErrTooManyRows] beyond n rows. The default is 5,000,000.
func MaxRows(n int) Option { return func(c *config) { c.maxRows = n } }

// OnProgress calls report with the rows read so far, after each page of a listing.
func OnProgress(report func(rows int)) Option { return func(c *config) { c.progress = report } }

// From follows source in place of the model's own Watch.
func From(source Source) Option { return func(c *config) { c.source = source } }

// Source yields the changes after a log position, of any models, and reports to
// the [ablo.FeedTrace] of ctx. A function that calls Log.Watch or realtime.Changes does both.
type Source func(ctx context.Context, after int64) iter.Seq2[ablo.Change, error]

// Log is the whole log of a client as a source. Pass it to [Shared].
func Log(client *ablo.Client) Source { return watch(client, "") }

func watch(client *ablo.Client, model string) Source {
	return func(ctx context.Context, after int64) iter.Seq2[ablo.Change, error] {
		return client.Log.Watch(ctx, ablo.AfterPosition(after), ablo.LogFilter{Model: model})
	}
}
