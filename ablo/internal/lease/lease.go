package lease

import (
	"cmp"
	"container/list"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// ErrLost means that a lease expired or passed to another participant.
var ErrLost = refusal.ErrClaimLost

// Lease is one claim on one row. Once it is held, it is safe for concurrent use.
type Lease struct {
	request Request
	row     rowid.Row
	table   *table

	// These are set anew each time the server is asked.
	id          string
	participant *participant
	pipe        *pipeline.Pipeline // sends as the participant
	fence       *int64
	snapshot    *api.ClaimSnapshot
	// unanswered is true while an acquire under an exclusive key may still reach the server.
	unanswered bool

	// ctx is set once the lease is held, and ends when it may no longer be.
	ctx     context.Context
	end     context.CancelCauseFunc
	release func() error
	// beforeRelease is set by the holder's goroutine, and read by whichever releases.
	beforeRelease atomic.Pointer[func(context.Context)]

	heldSince    time.Time
	lossObserved atomic.Bool

	// The table's lock guards the rest.
	line     *line
	place    *list.Element // nil once the lease has left the line
	deadline pipeline.Patience
	first    chan struct{} // closed when its turn has come
	moved    chan int      // has the latest position, if that is watched

	asking *participant // set while the lease is requested or held
	// While it stands in the server's line, a batch heartbeat that lists it sets promotion and calls interrupt.
	promotion *promotion
	interrupt func()

	held, releasing, beating bool
	granted                  grant
	due                      time.Time // of the next heartbeat
	expiry                   *time.Timer
	queueDepth               int64
}

// grant records that the server gave or renewed a lease for span, in answer to a request sent at sentAt.
type grant struct {
	sentAt time.Time
	span   time.Duration
}

func grantOf(result pipeline.Result, expiresAt int64, asked time.Duration) grant {
	return grant{result.SentAt, mint.Lifetime(result, time.UnixMilli(expiresAt), asked)}
}

// trustedUntil leaves a tenth of the lease for clocks that run at different
// rates, and for the work to notice.
func (g grant) trustedUntil() time.Time { return g.sentAt.Add(g.span - g.span/10) }

// ID returns the claim's id on the server.
func (l *Lease) ID() string { return l.id }

// Fence returns the token of the grant, or nil if the server gave none.
func (l *Lease) Fence() *int64 { return l.fence }

// Snapshot returns the row as it was read at the grant, or nil.
func (l *Lease) Snapshot() *api.ClaimSnapshot { return l.snapshot }

// Pipeline sends as the participant that holds the lease.
func (l *Lease) Pipeline() *pipeline.Pipeline { return l.pipe }

// Context ends when the lease does. After a loss its cause is [ErrLost].
func (l *Lease) Context() context.Context { return l.ctx }

// Waiting counts the goroutines behind the lease, and the server's line as of the last heartbeat.
func (l *Lease) Waiting() int {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if l.place == nil {
		return int(l.queueDepth)
	}
	return int(l.queueDepth) + l.line.leases.Len() - 1
}

// Err is nil while the lease may be written under, and then matches [ErrLost].
func (l *Lease) Err() error {
	cause := context.Cause(l.ctx)
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, ErrLost):
		return l.errorf("%w", ErrLost)
	case l.isReleasing():
		return l.errorf("%w: it was released", ErrLost)
	}
	return l.errorf("%w: its context ended: %w", ErrLost, pipeline.ContextError(l.ctx))
}

func (l *Lease) errorf(format string, args ...any) error {
	return fmt.Errorf("ablo: claim %s %q: %w", l.request.Model, l.request.ID, fmt.Errorf(format, args...))
}

func (l *Lease) isReleasing() bool {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	return l.releasing
}

func (l *Lease) markReleasing() {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.releasing = true
}

// Lose ends a lease that the server says is no longer ours.
func (l *Lease) Lose() {
	l.stopWork()
	l.participant.drop(l, true)
	l.leave()
}

// Distrust ends a lease that can no longer be relied on, though the server may still have it.
func (l *Lease) Distrust() {
	l.stopWork()
	if !l.isReleasing() {
		l.participant.drop(l, false)
		l.leave()
	}
}

// stopWork ends the lease's context. It must be called before the row passes to the next goroutine.
func (l *Lease) stopWork() {
	l.end(ErrLost)
	if group := l.request.group; group != nil && errors.Is(context.Cause(l.ctx), ErrLost) {
		group.end(ErrLost)
	}
	if errors.Is(context.Cause(l.ctx), ErrLost) && !l.lossObserved.Swap(true) {
		l.observe(surewrite.ObservedClaimLost, time.Since(l.heldSince))
	}
}

func (l *Lease) observe(kind surewrite.ObservationKind, took time.Duration) {
	l.pipe.Observe(l.ctx, pipeline.Observation{Kind: kind, Model: l.row.Model, Duration: took})
}

// Beat renews the lease at once, and publishes details if they are not nil.
func (l *Lease) Beat(ctx context.Context, details json.RawMessage) error {
	_, err := l.beat(ctx, l.pipe, promptOptions(), details)
	return err
}

func (l *Lease) beat(ctx context.Context, pipe *pipeline.Pipeline, options *pipeline.Options, details json.RawMessage) (pipeline.Result, error) {
	req := pipeline.Built(api.NewHeartbeatClaimRequest(pipe.Server(), l.id, api.HeartbeatRequest{TTL: wireTTL(l.request.TTL), Details: details}))
	beat, result, err := pipeline.Fetch(ctx, pipe, req, options, isHeartbeat)
	switch {
	case isGone(err), err == nil && beat.Status != api.HeartbeatStatusHeld:
		l.Lose()
		return result, l.Err()
	case err == nil:
		l.participant.renewed(l, grantOf(result, beat.ExpiresAt, l.request.TTL), beat.QueueDepth)
	}
	return result, err
}

// Release ends the hold, on a bounded context of its own. A second call returns what the first did.
func (l *Lease) Release() error { return l.release() }

// BeforeRelease has Release call finish first, while the row is still held. It is given up to one TTL.
func (l *Lease) BeforeRelease(finish func(context.Context)) { l.beforeRelease.Store(&finish) }

func (l *Lease) releaseOnce() error {
	if finish := l.beforeRelease.Load(); finish != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), l.request.TTL)
		_ = relay.Catch(func() error { (*finish)(ctx); return nil }) // a panic of the transport is raised by the release below
		cancel()
	}
	l.markReleasing()
	l.end(nil)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), min(max(l.request.TTL, time.Second), 10*time.Second))
	defer cancel()
	err := relay.Catch(func() error { // even after a panic, the row must pass to the next in line
		_, err := l.sendRelease(ctx)
		return err
	})
	l.participant.drop(l, err == nil)
	l.leave() // any earlier, the next goroutine's request could overtake the release
	relay.Raise(err)
	if err != nil {
		return fmt.Errorf("%w (the claim on %s %q will expire within %v)", err, l.request.Model, l.request.ID, l.request.TTL)
	}
	return nil
}

// sendRelease reports whether the server released a claim, or may have done so in an attempt whose reply was lost.
func (l *Lease) sendRelease(ctx context.Context) (bool, error) {
	req := pipeline.Built(api.NewReleaseClaimRequest(l.pipe.Server(), l.id))
	reply, result, err := pipeline.Fetch(ctx, l.pipe, req, promptOptions(), func(*api.ClaimRelease) bool { return true })
	if l.unanswered && result.Doubted {
		// Arriving late, the acquire would displace the key's next claim, and the release would then free the row.
		l.participant.expectLate(l.row, min(max(l.request.TTL, exclusiveLateLife), lateRequestLife))
	}
	if isGone(err) {
		return false, nil
	}
	return reply.Released || err == nil && result.Attempts > 1, err
}

// promptOptions gives a request that frees a row or completes a grant priority over all but heartbeats. Its outcome is never
// reported as unknown, because a lease is either withdrawn or expires.
func promptOptions() *pipeline.Options { return &pipeline.Options{Harmless: true, Prompt: true} }

func wireTTL(ttl time.Duration) string { return fmt.Sprintf("%dms", ttl.Milliseconds()) }

func isHeartbeat(beat *api.ClaimHeartbeat) bool { return beat.Status != "" }

// isGone reports whether the server says that it has no such lease for us.
func isGone(err error) bool { return errors.Is(err, ErrLost) || errors.Is(err, pipeline.ErrNotFound) }

// isFinal reports whether the server has refused a request in a way that no repeat would cure.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[interface {
		error
		Retryable() bool
	}](err)
	return refused && !refusal.Retryable()
}

// State reads a claim of pipe's participant.
func State(ctx context.Context, pipe *pipeline.Pipeline, id string, o *pipeline.Options) (api.ClaimState, error) {
	req := pipeline.Built(api.NewGetClaimRequest(pipe.Server(), id)).Checking("claim id", id)
	state, _, err := pipeline.Fetch(ctx, pipe, req, o, func(s *api.ClaimState) bool { return s.Status != "" })
	return state, err
}

func positionOf(position *int64) int { return int(*cmp.Or(position, new(int64(0)))) }
