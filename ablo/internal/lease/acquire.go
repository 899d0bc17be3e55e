package lease

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// acquireGrace is how long we wait for a request in flight, so that the next request cannot overtake it.
	acquireGrace = time.Second
	// withdrawTimeout bounds the clean-up after a wait that failed.
	withdrawTimeout = 3 * time.Second
	// promotionGrace is how long a withdrawal is repeated while the server may be turning the waiter into the holder.
	promotionGrace = time.Second
	// nestedWait bounds a wait that begins under another claim and has no limit of its own.
	nestedWait = time.Minute
	// maxLostPlaces is how often a waiter may lose its place in line or its grant before Acquire fails.
	maxLostPlaces = 20
)

var (
	// errPlaceLost sends a waiter to the back of the server's line.
	errPlaceLost    = errors.New("the place in line was lost")
	errWaitTimedOut = errors.New("the wait ran out")
)

// leaseKey is the context key under which work finds the lease that it holds on a row.
type leaseKey struct {
	table *table
	row   rowid.Row
}

// enclosingKey is the context key of the innermost lease, on any row and of any client, that work is done under.
type enclosingKey struct{}

// isNested reports whether ctx is of work under a lease. The leases of the request's own group
// do not count, because groups take their rows in one order and so cannot wait for each other.
func (r *Request) isNested(ctx context.Context) bool {
	if r.group != nil {
		ctx = r.group.Context
	}
	outer, ok := ctx.Value(enclosingKey{}).(*Lease)
	return ok && outer.ctx.Err() == nil
}

// waiter is the state of one call of Acquire, which only its goroutine uses.
type waiter struct {
	*Lease
	position int // the last one reported, or -1
	blocker  api.ClaimAcquire
	// asked is true if the server may have a claim of ours that must be withdrawn. queued is true if the server has confirmed
	// our place in line.
	asked, queued bool
}

// Acquire waits until the lease is held. It then lasts until it is released, lost, or ctx ends.
func (h *Holder) Acquire(ctx context.Context, request Request) (*Lease, error) {
	l := &Lease{request: request, row: rowid.Of(request.Model, request.ID), table: h.table}
	if err := request.check(ctx); err != nil {
		return nil, fmt.Errorf("ablo: %w", err)
	}
	if outer, ok := ctx.Value(leaseKey{h.table, l.row}).(*Lease); ok && outer.ctx.Err() == nil {
		return nil, l.errorf("%w", pipeline.Invalid(errors.New("it is claimed inside its own claim, and would wait for itself")))
	}
	if request.GiveUp.IsZero() && request.isNested(ctx) {
		// Two holders that each wait for the other's row would wait for ever. Unequal limits let one of them go on.
		l.request.GiveUp = time.Now().Add(nestedWait/2 + rand.N(nestedWait/2))
	}
	w := &waiter{Lease: l, position: -1}
	began := time.Now()
	ahead := l.join(ctx)
	defer func() { // also after a panic in the caller's OnPosition or transport
		if l.ctx == nil {
			defer l.leave()
			w.withdraw(ctx)
		}
	}()
	if err := w.awaitTurn(ctx, ahead); err != nil {
		return nil, err
	}
	if err := w.awaitWrites(ctx); err != nil {
		return nil, err
	}
	rows := []rowid.Row{l.row}
	if group := request.group; group != nil && group.first == nil {
		rows = group.rows // its participant will be asked to hold the others too
	}
	for losses := 0; losses <= maxLostPlaces; {
		w.actAs(h.participantFor(ctx, &request, rows...))
		granted, err := w.ask(ctx)
		if errors.Is(err, errPlaceRateLimited) {
			w.asked = false // the server has said that it is gone
		} else {
			losses++
		}
		if errors.Is(err, errPlaceLost) {
			w.queued = false
			w.withdraw(ctx)
			continue
		}
		if err != nil {
			return nil, err
		}
		l.setRemote(0)
		l.heldSince = time.Now()
		ctx = context.WithValue(context.WithValue(ctx, enclosingKey{}, l), leaseKey{h.table, l.row}, l)
		l.participant.hold(context.WithValue(ctx, participantKey{h}, l.participant), l, granted)
		l.observe(surewrite.ObservedClaimGranted, l.heldSince.Sub(began))
		return l, nil
	}
	return nil, l.errorf("%w, again and again: is the TTL (%v) too short for this network?", errPlaceLost, request.TTL)
}

// actAs begins a new attempt as p. We choose the claim's id, so that we can withdraw it after a lost reply. Guess: sending
// an id again keeps its token or its place in line.
func (w *waiter) actAs(p *participant) {
	w.id, w.participant, w.pipe = uuid.NewString(), p, w.request.Client
	w.fence, w.snapshot, w.unanswered = nil, nil, false
	if p.credential != nil {
		w.pipe = w.pipe.As(*p.credential)
	}
}

// awaitTurn waits behind the other goroutines of this client.
func (w *waiter) awaitTurn(ctx context.Context, ahead int) error {
	if ahead == 0 {
		return nil
	}
	if w.request.NoWait {
		return w.refusal("entity_claimed", "is held or awaited by another goroutine of this client")
	}
	if err := w.enterLine(ahead - 1); err != nil {
		return err
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	for {
		select {
		case <-w.first:
			return nil
		case position := <-w.moved:
			w.report(position)
		case <-ctx.Done():
			return w.stopped(ctx)
		}
	}
}

// awaitLateRequests makes an exclusive key wait until none of its unanswered requests can still reach the row.
func (w *waiter) awaitLateRequests(ctx context.Context) error {
	wait := w.participant.lateFor(w.row)
	switch {
	case !w.request.Exclusive || wait <= 0:
		return nil
	case w.request.NoWait:
		return w.refusal("entity_claimed", "has unanswered requests of this client's last claim")
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	if pipeline.Sleep(ctx, wait) != nil {
		return w.stopped(ctx)
	}
	return nil
}

// ask sends the claim, and waits in the server's line if it must.
func (w *waiter) ask(ctx context.Context) (grant, error) {
	if err := w.awaitLateRequests(ctx); err != nil {
		return grant{}, err
	}
	if batchDone := w.participant.track(w.Lease); batchDone != nil {
		select {
		case <-batchDone:
		case <-time.After(acquireGrace):
		case <-ctx.Done():
			return grant{}, w.stopped(ctx)
		}
	}
	reply, result, err := w.sendAcquire(ctx)
	reused := err == nil && !w.participant.rename(w.Lease, reply.ID)
	switch {
	case ctx.Err() != nil:
		return grant{}, w.stopped(ctx)
	case errors.Is(err, context.Canceled):
		return grant{}, w.errorf("the wait ran out with no answer: %w", context.DeadlineExceeded)
	case err != nil:
		return grant{}, err
	case reused: // the server handed back a claim that an earlier release may yet take away
		return grant{}, errPlaceLost
	case w.queued:
		w.blocker = reply
		return w.awaitGrant(ctx, result.SentAt, positionOf(reply.Position))
	}
	claim := cmp.Or(reply.Claim, new(api.Claim))
	w.fence, w.snapshot = cmp.Or(reply.FenceToken, claim.FenceToken), reply.Snapshot
	granted := grantOf(result, cmp.Or(reply.ExpiresAt, claim.ExpiresAt), w.request.TTL)
	if !time.Now().Before(granted.trustedUntil()) {
		return grant{}, errPlaceLost
	}
	return granted, nil
}

// sendAcquire lets its request run a moment longer than the wait. A request that is cut off could reach the server after its
// own withdrawal.
func (w *waiter) sendAcquire(ctx context.Context) (api.ClaimAcquire, pipeline.Result, error) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	waiting, stopWaiting := w.bounded(ctx)
	defer stopWaiting()
	stop := context.AfterFunc(waiting, func() {
		_ = pipeline.Sleep(sending, acquireGrace)
		cancel()
	})
	defer stop()

	r := &w.request
	req := pipeline.Built(api.NewAcquireModelClaimRequest(w.pipe.Server(), r.Model, r.ID, api.ClaimRequest{
		ClaimID: w.id, TTL: wireTTL(r.TTL), Queue: !r.NoWait, Snapshot: r.ReadRow != nil,
		Target: api.ClaimTarget{Fields: r.Fields}, Description: r.Description, Meta: r.Meta,
	}))
	w.asked = true
	reply, result, err := pipeline.Fetch(sending, w.pipe, req, &pipeline.Options{Harmless: true}, func(r *api.ClaimAcquire) bool {
		return pipeline.CheckSegment("", r.ID) == nil && (r.Status == api.ClaimStatusActive || r.Status == api.ClaimStatusQueued)
	})
	w.table.learnLimit(result)
	w.asked = result.Attempts > 1 || result.Attempts == 1 && result.Status/100 != 4
	w.queued = reply.Status == api.ClaimStatusQueued
	w.unanswered = result.Doubted && r.Exclusive
	if w.unanswered {
		w.participant.expectLate(w.row, exclusiveLateLife)
	} else if result.Doubted {
		w.participant.expectLate(w.row, lateRequestLife)
	}
	return reply, result, err
}

// withdraw takes back whatever the server may have of the latest attempt.
func (w *waiter) withdraw(ctx context.Context) {
	if w.participant == nil {
		return
	}
	gone := !w.asked
	defer func() { // even if the transport panics
		w.asked = false
		w.participant.drop(w.Lease, gone)
	}()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	for began := time.Now(); !gone; {
		released, err := w.sendRelease(ctx)
		gone = err == nil && (released || !w.queued)
		if gone || err != nil || time.Since(began) >= promotionGrace {
			return
		}
		_ = pipeline.Sleep(ctx, promotionGrace/8) // an ended context fails the next release
	}
}

func (w *waiter) enterLine(position int) error {
	if w.position < 0 && position > w.request.MaxLine {
		return w.refusal("queue_too_deep", fmt.Sprintf("has %d waiting, and the limit is %d", position, w.request.MaxLine))
	}
	w.report(position)
	return nil
}

func (w *waiter) report(position int) {
	if position != w.position && w.request.OnPosition != nil {
		w.request.OnPosition(position)
	}
	w.position = position
}

// bounded returns a context that also ends at the request's GiveUp time, or when its WaitWhile context ends.
func (w *waiter) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit, stopLimit := w.request.WaitWhile, func() {}
	if !w.request.GiveUp.IsZero() {
		limit, stopLimit = context.WithDeadline(limit, w.request.GiveUp)
	}
	stop := context.AfterFunc(limit, func() { cancel(errWaitTimedOut) })
	return ctx, func() {
		stop()
		stopLimit()
		cancel(nil)
	}
}

// stopped says why the wait under ctx ended.
func (w *waiter) stopped(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errWaitTimedOut) {
		return w.refusal("grant_timeout", "was still held when the wait ran out")
	}
	return w.errorf("%w", pipeline.ContextError(ctx))
}

func (w *waiter) refusal(code, what string) *Refusal {
	return &Refusal{code, fmt.Sprintf("%s %q %s", w.request.Model, w.request.ID, what), w.blocker}
}

// Request says what to claim, and how long to wait for it.
type Request struct {
	// Client is the pipeline of the client that asks.
	Client *pipeline.Pipeline
	// Exclusive holds the lease under the client's own key, which nothing else uses.
	Exclusive bool

	Model, ID   string
	Fields      []string
	Description string
	Meta        json.RawMessage
	TTL         time.Duration
	NoHeartbeat bool
	// ReadRow reads the row after a grant from the server's line. If it is nil, the lease has no row.
	ReadRow func(ctx context.Context, as *pipeline.Pipeline, id string) *api.ClaimSnapshot

	NoWait     bool
	GiveUp     time.Time // zero for no limit
	WaitWhile  context.Context
	MaxLine    int
	OnPosition func(int)

	group *Group
}

// Refusal is the client's own decision not to wait any longer.
type Refusal struct {
	// Code is the one that Ablo's error registry has for the case.
	Code, Message string
	// Blocker is the server's latest answer about who holds the row, if there was one.
	Blocker api.ClaimAcquire
}

func (r *Refusal) Error() string { return r.Message }

// check refuses a request that cannot be sent, or whose claim would exclude nobody.
func (r *Request) check(ctx context.Context) error {
	if err := cmp.Or(pipeline.CheckSegment("model name", r.Model), pipeline.CheckSegment("row id", r.ID)); err != nil {
		return pipeline.Invalid(err)
	}
	if err := pipeline.ContextError(ctx); err != nil || r.Exclusive {
		return err
	}
	canMint, err := r.Client.Config().Credential.HasPrefix(ctx, "sk_")
	if err == nil && !canMint {
		return pipeline.Invalid(errors.New("a claim under this key would not keep out the key's other users: " + exclusionAdvice))
	}
	return err
}
