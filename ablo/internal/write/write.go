package write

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
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Write is the state of one write: what the caller asked for, and what the call adds to that.
type Write struct {
	client *Client
	// pipe is the client's own or, under a claim, that of the participant that holds it.
	pipe  *pipeline.Pipeline
	Asked Options
	Key   string

	readAt     *int64
	readFields []string        // narrows the guard of readAt
	premises   []api.ReadGuard // what a transaction or a claim has read
	under      []*lease.Lease  // the claims that the write is made under
	claimID    string
	fence      *int64
	Tag        string // goes into the ids of a commit's operations
	NoResults  bool   // spares the server from echoing each row

	// LeavesUsedIDs returns the refusal of a create whose id was used before, and does not find out whether it still is.
	LeavesUsedIDs bool
	// OnQueued, if not nil, is called on the sending goroutine when Ablo first answers that the write is queued.
	OnQueued func(Receipt)
	// jobSpan, if not nil, is the span of a job whose rows are known only once it commits.
	jobSpan *pipeline.Span
	// queued is the write as the client remembers it while it is queued.
	queued *unconfirmedWrite
	// lostTo is the refusal of the previous round, and lostAt when it came.
	lostTo *refusal.Error
	lostAt time.Time
	// mayBeMarked is set for a keyed job, of which an earlier delivery may have changed nothing.
	mayBeMarked bool
	// onDoubt, if not nil, is told of a request that ends with an unknown outcome.
	onDoubt func(*doubtfulWrite)

	firstSent time.Time       // when the latest request was first sent
	Sent      pipeline.Result // how it went
	round     int             // the latest of untilFresh
}

// NewWrite returns a write under the key in asked, or under a new one.
func (c *Client) NewWrite(asked Options) *Write {
	w := &Write{client: c, pipe: c.Pipe, Asked: asked, Key: asked.Key, readAt: asked.ReadAt}
	if w.Key == "" {
		w.Key = pipeline.NewKey()
	}
	return w
}

// keyGiven reports whether the key is the caller's, which other calls may have used or may yet use.
func (w *Write) keyGiven() bool { return w.Asked.Key != "" }

// reader is for the reads that a write makes on the side. They may run at once, so they are not captured.
// It acts as the client does: to a claim's participant, a row outside its scope would read as missing.
func (w *Write) reader() read.Reader {
	return read.Reader{Pipe: w.client.Pipe, Options: pipeline.Options{RequestID: w.Asked.RequestID}}
}

// refuse ends the write over its input, before anything is sent.
func (w *Write) refuse(err error) error { return w.Asked.Invalid(w.pipe.Service(), err) }

// unsettled is for a refusal that the client itself has made, which settles nothing about a call that this one resumes.
func (w *Write) unsettled(err error) error {
	if w.Asked.Resumes != nil {
		return w.Unknown(err)
	}
	return err
}

// doubtStale makes a stale refusal unknown if a commit may have taken the caller's key. Callers read ErrStale as final
// for every delivery, and a server that checks guards before it replays would give it for a write that was applied.
func (w *Write) doubtStale(ctx context.Context, err error) error {
	refused := errors.Is(err, refusal.ErrStale) && w.Sent.Status != http.StatusOK
	if refused && w.keyGiven() && w.Asked.Resumes == nil && mayHaveTakenKey(ctx, w.pipe, w.Key) {
		return w.Unknown(err)
	}
	return err
}

// Unknown reports that the write may have been applied, and may be resumed.
func (w *Write) Unknown(cause error) error {
	return w.pipe.Service().Resumable(w.Key, time.Now(), w.Asked.Resumes, cause)
}

// submit sends a write, and follows its receipt until the write is confirmed.
// The caller observes the request, since only it can tell from the receipt whether the write was skipped.
func (w *Write) submit(ctx context.Context, req pipeline.Request, ops ...api.CommitOperation) (receipt Receipt, err error) {
	req.Err = cmp.Or(req.Err, RefuseInTransaction(ctx))
	call := pipeline.Call{Request: req, Options: w.Asked.Options, ConfirmWithin: cmp.Or(w.Asked.ConfirmWithin, defaultConfirmWithin)}
	call.Key, call.OwnSpan = w.Key, true
	var (
		following *confirmation
		version   string
	)
	call.Follow = func(ctx context.Context, pipe *pipeline.Pipeline, sentAt, until time.Time) bool {
		if following == nil {
			following = w.awaitConfirmation(&receipt, sentAt, len(req.Body))
			following.byResend = version < strictSince // such a server is too old to show a write's progress in its record
		}
		return following.follow(ctx, pipe, until)
	}
	defer func() {
		if following != nil {
			following.end()
		}
	}()
	call.Accept = func(reply pipeline.Reply) error {
		wasQueued := receipt.Status == api.CommitStatusQueued
		if err := receipt.advance(reply.Body, w.Key); err != nil || receipt.Status == api.CommitStatusConfirmed {
			return err
		}
		if !wasQueued && w.OnQueued != nil {
			w.noteQueued(ops)
			w.OnQueued(receipt)
		}
		if w.Asked.AcceptQueued {
			return nil
		}
		version = reply.Header.Get("Ablo-Version")
		return pipeline.ErrPending
	}
	w.firstSent = time.Now()
	w.Sent, err = w.pipe.Send(ctx, call)
	if w.queued != nil {
		w.queued.visible.Store(receipt.Status == api.CommitStatusConfirmed)
		w.queued = nil
	} else if receipt.Status == api.CommitStatusQueued {
		w.noteQueued(ops)
	}
	if unknown, ok := errors.AsType[*pipeline.UnknownOutcomeError](err); ok && w.onDoubt != nil {
		w.onDoubt(w.doubtful(ctx, req, receipt, unknown))
	}
	return receipt, err
}

// doubtful keeps what is needed to settle a request whose outcome is unknown.
func (w *Write) doubtful(first context.Context, req pipeline.Request, receipt Receipt, unknown *pipeline.UnknownOutcomeError) *doubtfulWrite {
	doubt := &doubtfulWrite{unconfirmedWrite: unconfirmedWrite{pipe: w.pipe, key: w.Key}}
	if receipt.Status == api.CommitStatusQueued {
		doubt.acceptedAt = time.Now()
	}
	client := w.client
	doubt.resend = func(ctx context.Context) error {
		again := client.Resuming(unknown)
		again.pipe = doubt.pipe
		// The repeat carries the first request's context values, by which a transport may route it.
		repeat, cancel := context.WithCancel(context.WithoutCancel(first))
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		// A transport may still hold the first request.
		_, err := again.submit(repeat, pipeline.Request{HTTP: req.HTTP.Clone(repeat), Body: req.Body})
		return err
	}
	return doubt
}

// Row writes one row. A create without an id gets one that is derived from the key.
func (c *Client) Row(ctx context.Context, op Op, o Options) (Receipt, error) {
	w := c.NewWrite(o)
	if o.DatabaseID {
		return w.createWithDatabaseID(ctx, op)
	}
	if op.Wire.ID == "" && op.Err == nil {
		op.Wire.ID = rowid.Derive(op.Wire.Model, w.Key)
	}
	receipt, err := w.row(ctx, op)
	if op.Wire.Action != api.CommitActionCreate { // a create's own guard is not the caller's
		err = w.doubtStale(ctx, err)
	}
	return receipt, err
}

// row writes one row, on its model's own route.
func (w *Write) row(ctx context.Context, op Op) (receipt Receipt, err error) {
	model, id := op.Wire.Model, op.Wire.ID
	defer func() { receipt.RowID = id }()
	switch {
	case op.Err != nil:
		return Receipt{}, w.refuse(op.Err)
	case len(w.Asked.Track) > 0:
		// Newer servers drop track from a model route in silence, and refuse it on a commit.
		w.Tag = rowTag
		return w.Commit(ctx, []Op{op})
	}
	if err := w.checkUnmarked(ctx); err != nil {
		return Receipt{}, err
	}
	// Ablo's spec names the body field for the key, and its own client sends the header.
	body := api.ModelWrite{Data: op.Wire.Data, IdempotencyKey: w.Key, Claim: w.claimID, FenceToken: w.fence}
	var own []api.ReadGuard
	if mode := w.Asked.mode(""); w.readAt != nil && mode != api.OnStaleOverwrite {
		// The guard on the write may cover only the fields written; the premise covers the row.
		body.ReadAt, body.OnStale = w.readAt, mode
		own = []api.ReadGuard{{Model: model, ID: id, Fields: w.readFields, ReadAt: *w.readAt}}
	}
	if body.Reads, err = w.Asked.premises(own...); err != nil {
		return Receipt{}, w.refuse(err)
	}
	if op.Wire.Action != api.CommitActionCreate {
		return w.sendRow(ctx, op.Wire, body)
	}
	ids := []newID{{model: model, id: id, freeAt: new(int64(0))}}
	return w.createIfFree(ctx, ids, func() (Receipt, error) {
		guarded := body
		guarded.ID = id
		if ids[0].freeAt != nil {
			guarded.ReadAt, guarded.OnStale = ids[0].freeAt, api.OnStaleReject
		}
		return w.sendRow(ctx, op.Wire, guarded)
	})
}

// sendRow also reads from the receipt whether the write was skipped.
func (w *Write) sendRow(ctx context.Context, op api.CommitOperation, body api.ModelWrite) (receipt Receipt, err error) {
	var req pipeline.Request
	guards := body.Reads
	switch op.Action {
	case api.CommitActionCreate:
		req = pipeline.Built(api.NewCreateModelRowRequestWithBody(w.pipe.Server(), op.Model, nil, "application/json", nil))
		if body.ReadAt != nil {
			guards = append(slices.Clip(guards), api.ReadGuard{Model: op.Model, ID: op.ID, ReadAt: *body.ReadAt})
		}
	case api.CommitActionUpdate:
		req = pipeline.Built(api.NewUpdateModelRowRequestWithBody(w.pipe.Server(), op.Model, op.ID, nil, "application/json", nil))
	default:
		req = pipeline.Built(api.NewDeleteModelRowRequestWithBody(w.pipe.Server(), op.Model, op.ID, nil, "application/json", nil))
	}
	if req.Err == nil && w.fence != nil {
		req.HTTP.Header.Set("Ablo-Claim-Continuation", w.claimID) // spares the write from load shedding
	}

	ctx, span := w.pipe.BeginRequest(ctx, req.HTTP, &w.Asked.Options)
	defer span.EndRequest(&w.Sent, &err)
	w.nameRow(span, op.ID)
	receipt, err = w.submitOps(ctx, withRowBody(req, &body), op)
	switch {
	case errors.Is(err, refusal.ErrClaimed) && w.claimID == "" && w.client.hasClaimed(op.Model, op.ID):
		return receipt, fmt.Errorf("%w (this client has claimed the row: write through the claim)", err)
	case err != nil:
		return receipt, err
	case slices.Contains(receipt.MissingIDs, op.ID):
		return receipt, refusal.NoRow(w.Sent, op.Model, op.ID)
	}
	if conflicts := w.client.holdsOf(ctx, receipt.Notifications, guards).conflicts; len(conflicts) > 0 {
		return receipt, HeldBack(w.Sent, fmt.Sprintf("the write to %s %q", op.Model, op.ID), conflicts)
	}
	return receipt, nil
}

// hasClaimed reports whether c holds or awaits a claim that its own writes would run into.
func (c *Client) hasClaimed(model, id string) bool {
	return !c.ExclusiveKey && c.Holder().Has(rowid.Of(model, id))
}

// withRowBody is req.WithJSON(row). That would parse the row's data a second
// time, so a write with no guard is put together without it.
func withRowBody(req pipeline.Request, row *api.ModelWrite) pipeline.Request {
	if !isDataAndKey(row) || !rowjson.IsCompact(row.Data) || !rowjson.IsPlainText(row.IdempotencyKey) {
		return req.WithJSON(*row)
	}
	const beforeData, beforeKey, end = `{"data":`, `,"idempotencyKey":"`, `"}`
	encoded := make([]byte, 0, len(beforeData+beforeKey+end)+len(row.Data)+len(row.IdempotencyKey))
	encoded = append(append(encoded, beforeData...), row.Data...)
	encoded = append(append(encoded, beforeKey...), row.IdempotencyKey...)
	req.Body = append(encoded, end...)
	return req
}

// isDataAndKey reports whether body has these two members and no other.
func isDataAndKey(body *api.ModelWrite) bool {
	return len(body.Data) > 0 && body.IdempotencyKey != "" && body.ID == "" && body.Claim == "" && body.FenceToken == nil &&
		body.OnStale == "" && body.ReadAt == nil && len(body.Reads) == 0 && len(body.Track) == 0
}
