package write

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Commit sends ops so that the server refuses them once the claim is lost.
func (c *Claim) Commit(ctx context.Context, ops []Op, o Options) (Receipt, error) {
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	w := c.newWrite(o)
	if _, err := w.commitRequest(ops); err != nil {
		return Receipt{}, w.refuse(err)
	}
	view, err := c.view(ctx, w)
	if err != nil {
		return Receipt{}, err
	}
	return commitUnder(ctx, w, []claimView{view}, ops)
}

// Claims is the claims that one write is made under, in the order in which they are locked.
type Claims []*Claim

// Transact is [Client.Transact] under all of the claims.
func (list Claims) Transact(ctx context.Context, work Work, o Options) (receipt Receipt, err error) {
	if !list.shareParticipant() {
		return receipt, refusal.Invalid(errors.New("lost replies left the set's claims with several participants, so no commit can carry them all: release it and call ClaimAll again"))
	}
	for _, c := range list {
		if err := c.lock(ctx); err != nil {
			return receipt, err
		}
		defer c.unlock()
	}
	decidedOn := make([]*read.Row, len(list))
	for i, c := range list {
		decidedOn[i] = c.stored.Load()
	}
	w := list[0].newWrite(o)
	for _, c := range list[1:] {
		w.under = append(w.under, c.Lease)
	}
	w.onDoubt = func(write *doubtfulWrite) {
		for _, c := range list {
			c.doubts.add(write)
		}
	}
	err = w.untilFresh(ctx, job{
		operation: "Claim.Transact",
		model:     list[0].model,
		row:       list[0].id,
		round: func(ctx context.Context, w *Write) (err error) {
			receipt, err = list.runRound(ctx, w, decidedOn, work)
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) { return TookKey(record), nil },
	})
	if errors.Is(err, refusal.ErrAlreadyApplied) && list[0].keepsRow() {
		list.catchUp(ctx)
	}
	return receipt, notResumable(err)
}

func (list Claims) runRound(ctx context.Context, w *Write, decidedOn []*read.Row, work func(context.Context, *Tx) error) (Receipt, error) {
	views := make([]claimView, len(list))
	for i, c := range list {
		if c.behind {
			c.catchUp(ctx)
		}
		err := c.checkUnchanged(decidedOn[i])
		if err != nil {
			return Receipt{}, err
		}
		if views[i], err = c.view(ctx, w); err != nil {
			return Receipt{}, err
		}
	}
	tx := newTx(w)
	tx.commit = func(ctx context.Context, ops []Op) (Receipt, error) { return commitUnder(ctx, w, views, ops) }
	receipt, err := tx.run(ctx, func(ctx context.Context, tx *Tx) error {
		return list.decide(func() error { return work(ctx, tx) })
	})
	if err == nil && len(tx.ops) == 0 {
		err = list.checkCurrent(ctx, w, views)
	}
	return receipt, err
}

func (list Claims) shareParticipant() bool {
	return !slices.ContainsFunc(list, func(c *Claim) bool { return !c.Lease.Pipeline().SameCaller(list[0].Lease.Pipeline()) })
}

// err is nil while all of the claims may be written under.
func (list Claims) err() (err error) {
	for _, c := range list {
		err = cmp.Or(err, c.Lease.Err())
	}
	return err
}

// send makes one write under the claims, and acts on what a refusal says of them.
func (list Claims) send(ctx context.Context, write func() (Receipt, error)) (Receipt, error) {
	if err := list.err(); err != nil {
		return Receipt{}, err
	}
	receipt, err := write()
	hasToken := slices.ContainsFunc(list, func(c *Claim) bool { return c.fence != nil })
	switch refused := refusal.Of(err); {
	case refused == nil:
	case refused.Code == refusal.CodeClaimLost && len(list) == 1:
		list[0].Lease.Lose()
	case refused.Code == refusal.CodeFenceTokenStale && len(list[0].fields) > 0 && hasToken:
		// Tokens rise per row, so a later holder of other fields outranks this
		// one. The claim id and the stamp still guard its writes.
		for _, c := range list {
			c.fence = nil
		}
		if !errors.Is(err, pipeline.ErrOutcomeUnknown) {
			return list.send(ctx, write)
		}
	case refused.Code == refusal.CodeClaimLost, refused.Code == refusal.CodeFenceTokenStale:
		for _, c := range list {
			c.Lease.Distrust() // the server may still have this lease
		}
	}
	if refused := refusal.Of(err); errors.Is(err, refusal.ErrStale) {
		_ = read.InChunks(ctx, list, 1, read.SinglesInFlight, func(ctx context.Context, one []*Claim) error {
			one[0].catchUpWith(ctx, refused)
			return nil
		})
	}
	for _, c := range list {
		err = c.client.explainHidden(ctx, c.Lease.Pipeline(), c.model, c.id, err)
	}
	return receipt, notResumable(err)
}

func (list Claims) catchUp(ctx context.Context) {
	for _, c := range list {
		c.behind = true // stays so if the context ends before the read
	}
	_ = read.InChunks(ctx, list, 1, read.SinglesInFlight, func(ctx context.Context, one []*Claim) error {
		one[0].catchUp(ctx)
		return nil
	})
}
