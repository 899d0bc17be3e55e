package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/postwind"
)

// What a caller is told.
const (
	applied        = "applied"
	alreadyApplied = "already applied"
	partlyApplied  = "partly applied"
	notApplied     = "not applied"
	unknown        = "unknown"
	lostSecret     = "applied, secret lost"
)

// What the audit adds, and the ends of operations that write nothing.
const (
	unknownIn  = "unknown, and was applied"
	unknownOut = "unknown, and was not applied"
	flagged    = "duplicate that Postwind's client flagged"
	answered   = "read or claim answered"
	unanswered = "read or claim failed"
)

func allOutcomes() []string {
	return []string{applied, alreadyApplied, partlyApplied, notApplied, unknownIn, unknownOut, flagged, answered, unanswered, explainedLoss}
}

func outcomeOf(err error) string {
	_, lost := errors.AsType[*postwind.LostSecretError](err)
	switch {
	case err == nil:
		return applied
	case errors.Is(err, ablo.ErrOutcomeUnknown):
		return unknown
	case errors.Is(err, ablo.ErrAlreadyApplied):
		return alreadyApplied
	case errors.Is(err, ablo.ErrPartlyApplied):
		return partlyApplied
	case lost:
		return lostSecret
	case postwind.OutcomeOf(err) == postwind.Applied: // with a twin
		return applied
	}
	return notApplied
}

// op is one piece of work, with all the calls that it takes to resume it.
type op struct {
	*episode
	name, path string
	luck       *dice
	start, end int64
	began      time.Time
	timeout    int // of each call, in ticks; zero for callTimeout
	calls      int
	signatures int
	outcome    string
	err        error
	tookEffect atomic.Bool
	// calm spares the operation's requests and calls from faults.
	calm atomic.Bool
	// nextFault, if set, is the fault that the operation's next write meets.
	nextFault atomic.Pointer[string]

	// audit compares the outcome with the server's record, once everything has landed.
	audit func()
	// step is what the operation did to the rows or saw of them, if anything.
	step step

	mu    sync.Mutex
	keys  []string
	story []line
}

// line is formatted only if its operation fails.
type line struct {
	at     time.Duration
	format string
	args   []any
}

func (o *op) logf(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.story = append(o.story, line{time.Since(o.began), format, args})
}

func (o *op) noteKey(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if key != "" && !slices.Contains(o.keys, key) {
		o.keys = append(o.keys, key)
	}
}

// failf reports a broken promise with the operation's last requests.
func (o *op) failf(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var story strings.Builder
	for _, l := range o.story[max(0, len(o.story)-20):] {
		fmt.Fprintf(&story, "\n    %v %s", l.at, fmt.Sprintf(l.format, l.args...))
	}
	o.episode.failf("%s: %s %s%s", fmt.Sprintf(format, args...), o.path, o.name, &story)
}

// call is one use of the SDK. Its context takes it to the transport.
type call struct {
	op     *op
	cancel func()
	// throttled gives each further request a 429, so that the call ends on a refusal.
	throttled atomic.Bool
}

type callKey struct{}

// attempt calls the SDK under a context that may end at any point. With a victim, that end is its crash.
func (o *op) attempt(victim *process, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), o.ticks(cmp.Or(o.timeout, callTimeout)))
	defer cancel()
	c := &call{op: o, cancel: func() {
		if victim != nil && ctx.Err() == nil && !victim.dead.Swap(true) {
			o.tally.add(byFault, crash)
		}
		cancel()
	}}
	if !o.calm.Load() && (o.luck.percent(10) || victim != nil && o.luck.percent(30)) {
		wait := o.ticks(pick(o.luck, 1, 10, 100)) * time.Duration(o.luck.below(100)) / 100
		defer time.AfterFunc(wait, func() {
			o.tally.add(byFault, cancelTimed)
			c.cancel()
		}).Stop()
	}
	o.calls++
	err := f(context.WithValue(ctx, callKey{}, c))
	o.err, o.outcome, o.end = err, outcomeOf(err), o.clock.Add(1)
	o.logf("returned %v", err)
	return err
}

// compare checks the outcome against the number of times that the write took effect.
func (o *op) compare(effects int, mayBeDuplicate bool) {
	outcome := o.outcome
	switch {
	case effects > 1 && !mayBeDuplicate:
		o.failf("doubled write (%d times, reported %s)", effects, outcome)
	case effects > 0 && outcome == notApplied:
		o.failf("misreported outcome (reported not applied, but was)")
	case effects == 0 && (outcome == applied || outcome == alreadyApplied || outcome == lostSecret):
		o.failf("lost write (reported %s)", outcome)
	case effects > 1:
		outcome = flagged
	case outcome == unknown && effects == 1:
		outcome = unknownIn
	case outcome == unknown:
		outcome = unknownOut
	}
	o.tally.add(byOutcome, outcome)
}

// timesApplied asks Ablo about every key that the operation put on the wire.
func (o *op) timesApplied() (n int) {
	for _, key := range o.keys {
		n += o.ablo.Applied(key)
	}
	return n
}
