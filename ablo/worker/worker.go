// Package worker runs a handler on each row that matches a query.
//
//	err := worker.Run(ctx, tasks, worker.Config{Query: open, Concurrency: 16},
//		func(ctx context.Context, claim *ablo.Claim[Task]) error {
//			_, err := claim.Update(ctx, tasks.Patch(TaskFields.Status.Set(TaskStatusDone)))
//			return err
//		})
//
// Any number of processes may run the same pool. A row is with one handler at a
// time, and is finished once it no longer matches.
//
// # States
//
// Every row ends finished, waiting for a known time, or given up and reported.
// In each process, a row that may match is in one of five states:
//
//	 listed, or seen in the log
//	             |
//	             v       its time comes
//	  +------> ready <------------------- waiting
//	  |        |   ^                         ^
//	  | its    |   | the claim ends          | failed, snoozed
//	  | turn:  |  held                       | or not yet due
//	  | claim  |   ^                         |
//	  |        v   | claimed elsewhere       |
//	  |       running -----------------------+
//	  |        |   |
//	  |        |   +--> no longer matches: finished, and forgotten
//	  |        v
//	  +---- given up    by GiveUp, or after MaxAttempts
//	revived, or OnGiveUp is overdue
//
// The log moves a row only when a value has changed since the row was last claimed.
// It can reschedule a row, revive it, or show that it is finished. Whether the
// handler runs is always decided on the fresh row, under its claim.
//
// A row that comes to rest as given up has its past read in the log, which
// revives it if it has been outside the query since its last try.
//
// That search covers about the model's last 10,000 changes. The log cannot show that a row stopped
// matching a clause that only the server can judge, such as a pattern or the order of text or dates.
// With such a query, revive a row by setting its Attempts to 0.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"math/rand/v2"
	"path"
	"reflect"
	"runtime"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Config describes a pool. Every field is optional.
type Config struct {
	// Query selects the rows that need work, and the order to take them in. It cannot have a Cursor, Offset or Limit.
	Query ablo.Query
	// Concurrency is how many handlers run at once in this process, 1 by default.
	Concurrency int
	// Timeout ends a handler's context after this long. By default there is no limit.
	// A handler that has not returned 10 seconds later loses its claim, and its place goes to another.
	Timeout time.Duration
	// Grace is how long handlers may go on after Run's context has ended, 30 seconds by default.
	Grace time.Duration
	// TTL is how long the rows of a dead process stay blocked, a minute by default. See [ablo.TTL].
	TTL time.Duration
	// Fields names where a row keeps its failures. Without them, each process remembers its own.
	Fields Fields
	// MaxAttempts gives a row up after this many tries, 25 by default. Without Fields.Attempts, each process counts its own.
	MaxAttempts int
	// Backoff returns the wait after a row's nth failure. The default doubles from a second to an hour, with jitter.
	Backoff func(failures int) time.Duration
	// Description tells whoever finds a row claimed what the pool does with it, such as
	// "drafting a reply". The default is the name of the handler's function.
	Description string
	// Claim has options for each row's claim, such as [ablo.OnlyFields]. The pool sets the TTL and the description itself.
	Claim []ablo.ClaimOption
	// OnGiveUp is called when this process gives a row up, for any reason. The claim has been
	// released, so it may write to the row. It has 30 seconds, and may be called more than once for a row:
	// if its process dies first and the row still matches, another pool calls it or tries the row again.
	OnGiveUp func(ctx context.Context, id string, err error)
	// Source gives the changes after a position, such as those of realtime.Changes. Without it, or while it fails, the pool polls the log.
	Source func(ctx context.Context, after int64) iter.Seq2[ablo.Change, error]
	// Logger gets a line for each failure. The default is [slog.Default].
	Logger *slog.Logger
}

// Fields names the fields of a row that the pool writes. Each is optional. They are reset when the row is finished.
//
// The reset is a second write. If a crash loses it, or a person closes a failing row, any running pool
// that saw the row leave the query clears the error about 10 seconds after the TTL. That needs Attempts
// or NextTry. A row that was given up keeps its error when it is closed.
//
// While handlers are quick, the pool counts a row's first attempt ahead, so a crash can cost that row
// one try. Attempts cannot work on an old server that ends a claim at its first write, and [Run] then
// returns an error.
type Fields struct {
	// Attempts is a number, raised before each try so that a try that kills its process counts.
	// A row that was given up has one more than MaxAttempts, and two more once OnGiveUp has had it.
	// Set it to 0 to revive the row.
	Attempts string
	// NextTry is an optional date before which the row is left alone. Set it to schedule a row.
	NextTry string
	// LastError is text: the handler's latest error.
	LastError string
}

// Run handles rows until ctx ends. It then takes no more, gives its handlers
// the grace time, cancels them, waits for them to return, and returns nil. It
// returns an error sooner if the query, the key or the config cannot work.
//
// A handler writes through its claim, which Run releases. If it fails, panics or
// leaves its row matching, the row is tried again later. It may run more than once for a row.
func Run[T any](ctx context.Context, model *ablo.Model[T], config Config, handle func(context.Context, *ablo.Claim[T]) error) error {
	if err := config.check(); err != nil {
		return fmt.Errorf("worker: %w: %w", ablo.ErrInvalid, err)
	}
	if handle == nil {
		return fmt.Errorf("worker: %w: the handler is nil", ablo.ErrInvalid)
	}
	config = config.withDefaults()
	config.Description = cmp.Or(config.Description, path.Base(runtime.FuncForPC(reflect.ValueOf(handle).Pointer()).Name()))
	config.Logger = config.Logger.With("model", model.Name())
	p := newPool(model.Raw(), config)
	return p.run(ctx, func(j job) result { return p.try(j, claimsOf(model, handle)) })
}

func (c Config) check() error {
	f := c.Fields
	switch {
	case c.Query.Cursor != "" || c.Query.Offset != 0 || c.Query.Limit != 0:
		return errors.New("a pool takes every row that matches, so its query has no Cursor, Offset or Limit")
	case c.Concurrency < 0 || c.Timeout < 0 || c.Grace < 0 || c.TTL < 0 || c.MaxAttempts < 0:
		return errors.New("the config has a negative number or time")
	case f.Attempts != "" && (f.Attempts == f.NextTry || f.Attempts == f.LastError), f.NextTry != "" && f.NextTry == f.LastError:
		return errors.New("two of the Fields have one name")
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Concurrency = cmp.Or(c.Concurrency, 1)
	c.Grace = cmp.Or(c.Grace, 30*time.Second)
	c.TTL = cmp.Or(c.TTL, time.Minute)
	c.MaxAttempts = min(cmp.Or(c.MaxAttempts, 25), math.MaxInt32-2) // two more must fit in a row
	c.Query.PageSize = cmp.Or(c.Query.PageSize, 500)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Backoff == nil {
		c.Backoff = doubling
	}
	return c
}

func doubling(failures int) time.Duration {
	// The waits start a little above a second, so that jitter takes none below its power of two.
	waits := pipeline.Backoff{Min: 1125 * time.Millisecond, Max: time.Hour, Factor: 2, Jitter: 0.1}
	for range min(failures-1, 12) {
		waits.Next()
	}
	return waits.Next()
}

func jittered(d time.Duration) time.Duration { return d + rand.N(d/4+1) }

// Snooze returns an error with which a handler puts its row off for d. The try does not count as a failure.
func Snooze(d time.Duration) error { return snoozed(d) }

type snoozed time.Duration

func (s snoozed) Error() string { return "snoozed for " + time.Duration(s).String() }

// GiveUp returns an error with which a handler ends all tries of its row. Without
// Fields.Attempts, only this run of the pool knows. It tries again if the row is reopened, and up to three times if a queried field changes.
func GiveUp(reason error) error { return errors.Join(errGaveUp, reason) }

var errGaveUp = errors.New("given up")
