package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// write is the state of one write: what the caller asked for, and what the call adds to that.
type write struct {
	client *Client
	// pipe is the client's own or, under a claim, that of the participant that holds it.
	pipe  *pipeline.Pipeline
	asked options
	key   string

	readAt     *int64
	readFields []string        // narrows the guard of readAt
	premises   []api.ReadGuard // what a transaction or a claim has read
	under      []*lease.Lease  // the claims that the write is made under
	claimID    string
	fence      *int64
	tag        string // goes into the ids of a commit's operations
	noResults  bool   // spares the server from echoing each row

	// mayBeMarked is set for a keyed job, of which an earlier delivery may have changed nothing.
	mayBeMarked bool
	// onDoubt, if not nil, is told of a request that ends with an unknown outcome.
	onDoubt func(*doubtfulWrite)

	firstSent time.Time       // when the latest request was first sent
	sent      pipeline.Result // how it went
	round     int             // the latest of untilFresh
}

func (c *Client) newWrite(asked options) *write {
	w := &write{client: c, pipe: c.pipe, asked: asked, key: asked.Key, readAt: asked.readAt}
	if w.key == "" {
		w.key = pipeline.NewKey()
	}
	return w
}

// keyGiven reports whether the key is the caller's, which other calls may have used or may yet use.
func (w *write) keyGiven() bool { return w.asked.Key != "" }

// reader is for the reads that a write makes on the side. They may run at once, so they are not captured.
// It acts as the client does: to a claim's participant, a row outside its scope would read as missing.
func (w *write) reader() read.Reader {
	return read.Reader{Pipe: w.client.pipe, Options: pipeline.Options{RequestID: w.asked.RequestID}}
}

// refuse ends the write over its input, before anything is sent.
func (w *write) refuse(err error) error { return w.asked.Invalid(&service, err) }

// unsettled is for a refusal that the client itself has made, which settles nothing about a call that this one resumes.
func (w *write) unsettled(err error) error {
	if w.asked.Resumes != nil {
		return w.unknown(err)
	}
	return err
}

// doubtStale makes a stale refusal unknown if a commit may have taken the caller's key. Callers read ErrStale as final
// for every delivery, and a server that checks guards before it replays would give it for a write that was applied.
func (w *write) doubtStale(ctx context.Context, err error) error {
	refused := errors.Is(err, ErrStale) && w.sent.Status != http.StatusOK
	if refused && w.keyGiven() && w.asked.Resumes == nil && mayHaveTakenKey(ctx, w.pipe, w.key) {
		return w.unknown(err)
	}
	return err
}

func (w *write) unknown(cause error) error {
	return service.Resumable(w.key, time.Now(), w.asked.Resumes, cause)
}

// submit sends a write, and follows its receipt until the write is confirmed.
// The caller observes the request, since only it can tell from the receipt whether the write was skipped.
func (w *write) submit(ctx context.Context, req request) (receipt Receipt, err error) {
	req.Err = cmp.Or(req.Err, refuseInTransaction(ctx))
	call := pipeline.Call{Request: req, Options: w.asked.Options, ConfirmWithin: cmp.Or(w.asked.confirmWithin, defaultConfirmWithin)}
	call.Key, call.OwnSpan = w.key, true
	var version string
	call.Follow = func(ctx context.Context, pipe *pipeline.Pipeline) pipeline.Progress {
		if version < strictSince { // such a server is too old to show a write's progress in its record
			return pipeline.Unfollowable
		}
		return receipt.follow(ctx, read.Reader{Pipe: pipe, Options: pipeline.Options{RequestID: w.asked.RequestID}}, w.key)
	}
	call.Accept = func(reply pipeline.Reply) error {
		err := receipt.advance(reply.Body, w.key)
		if err == nil && !receipt.Confirmed() && !w.asked.acceptQueued {
			version = reply.Header.Get("Ablo-Version")
			return pipeline.ErrPending
		}
		return err
	}
	w.firstSent = time.Now()
	w.sent, err = w.pipe.Send(ctx, call)
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok && w.onDoubt != nil {
		w.onDoubt(w.doubtful(ctx, req, receipt, unknown))
	}
	return receipt, err
}

// doubtful keeps what is needed to settle a request whose outcome is unknown.
func (w *write) doubtful(first context.Context, req request, receipt Receipt, unknown *UnknownOutcomeError) *doubtfulWrite {
	doubt := &doubtfulWrite{unconfirmedWrite: unconfirmedWrite{pipe: w.pipe, key: w.key}}
	if receipt.Status == CommitQueued {
		doubt.acceptedAt = time.Now()
	}
	client := w.client
	doubt.resend = func(ctx context.Context) error {
		again := client.resumedWrite(unknown)
		again.pipe = doubt.pipe
		// The repeat carries the first request's context values, by which a transport may route it.
		repeat, cancel := context.WithCancel(context.WithoutCancel(first))
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		// A transport may still hold the first request.
		_, err := again.submit(repeat, request{HTTP: req.HTTP.Clone(repeat), Body: req.Body})
		return err
	}
	return doubt
}

// row writes one row, on its model's own route.
func (w *write) row(ctx context.Context, op Op) (receipt Receipt, err error) {
	model, id := op.wire.Model, op.wire.ID
	defer func() { receipt.RowID = id }()
	switch {
	case op.err != nil:
		return Receipt{}, w.refuse(op.err)
	case len(w.asked.track) > 0:
		// Newer servers drop track from a model route in silence, and refuse it on a commit.
		w.tag = rowTag
		return w.commit(ctx, []Op{op})
	}
	if err := w.checkUnmarked(ctx); err != nil {
		return Receipt{}, err
	}
	// Ablo's spec names the body field for the key, and its own client sends the header.
	body := api.ModelWrite{Data: op.wire.Data, IdempotencyKey: w.key, Claim: w.claimID, FenceToken: w.fence}
	var own []api.ReadGuard
	if mode := w.asked.mode(""); w.readAt != nil && mode != Overwrite {
		// The guard on the write may cover only the fields written; the premise covers the row.
		body.ReadAt, body.OnStale = w.readAt, mode
		own = []api.ReadGuard{{Model: model, ID: id, Fields: w.readFields, ReadAt: *w.readAt}}
	}
	if body.Reads, err = w.asked.premises(own...); err != nil {
		return Receipt{}, w.refuse(err)
	}
	if op.wire.Action != api.CommitActionCreate {
		return w.sendRow(ctx, op.wire, body)
	}
	ids := []newID{{model: model, id: id, freeAt: new(int64(0))}}
	return w.createIfFree(ctx, ids, func() (Receipt, error) {
		guarded := body
		guarded.ID = id
		if ids[0].freeAt != nil {
			guarded.ReadAt, guarded.OnStale = ids[0].freeAt, Reject
		}
		return w.sendRow(ctx, op.wire, guarded)
	})
}

// sendRow also reads from the receipt whether the write was skipped.
func (w *write) sendRow(ctx context.Context, op api.CommitOperation, body api.ModelWrite) (receipt Receipt, err error) {
	var req request
	guards := body.Reads
	switch op.Action {
	case api.CommitActionCreate:
		req = built(api.NewCreateModelRowRequestWithBody(w.pipe.Server(), op.Model, nil, jsonType, nil))
		if body.ReadAt != nil {
			guards = append(slices.Clip(guards), api.ReadGuard{Model: op.Model, ID: op.ID, ReadAt: *body.ReadAt})
		}
	case api.CommitActionUpdate:
		req = built(api.NewUpdateModelRowRequestWithBody(w.pipe.Server(), op.Model, op.ID, nil, jsonType, nil))
	default:
		req = built(api.NewDeleteModelRowRequestWithBody(w.pipe.Server(), op.Model, op.ID, nil, jsonType, nil))
	}
	if req.Err == nil && w.fence != nil {
		req.HTTP.Header.Set("Ablo-Claim-Continuation", w.claimID) // spares the write from load shedding
	}

	ctx, span := w.pipe.BeginRequest(ctx, req.HTTP, &w.asked.Options)
	defer span.EndRequest(&w.sent, &err)
	receipt, err = w.submitOps(ctx, withRowBody(req, &body), op)
	w.noteQueued(receipt, op)
	switch {
	case errors.Is(err, ErrClaimed) && w.claimID == "" && w.client.hasClaimed(op.Model, op.ID):
		return receipt, fmt.Errorf("%w (this client has claimed the row: write through the claim)", err)
	case err != nil:
		return receipt, err
	case slices.Contains(receipt.MissingIDs, op.ID):
		return receipt, refusal.NoRow(w.sent, op.Model, op.ID)
	}
	if conflicts := w.client.holdsOf(ctx, receipt.Notifications, guards).conflicts; len(conflicts) > 0 {
		return receipt, heldBack(w.sent, fmt.Sprintf("the write to %s %q", op.Model, op.ID), conflicts)
	}
	return receipt, nil
}

// hasClaimed reports whether c holds or awaits a claim that its own writes would run into.
func (c *Client) hasClaimed(model, id string) bool {
	return !c.settings.exclusiveKey && c.holder().Has(rowid.Of(model, id))
}
