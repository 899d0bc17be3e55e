package ablo

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
)

// Commit is [Client.Commit] under the claim: it is guarded on the claimed row,
// and applies nothing once the claim is lost. If no operation is for the claimed
// row, an update that sets a held field to its own value is added to carry the
// claim. It counts towards the limit of 500, and is left out of Receipt.Results.
// If the row is gone or has no such field, the commit gives [ErrInvalid].
func (c *Claim[T]) Commit(ctx context.Context, ops []Op, opts ...CallOption) (Receipt, error) {
	return c.core.commit(ctx, ops, opts)
}

func (c *anyClaim) commit(ctx context.Context, ops []Op, opts []CallOption) (Receipt, error) {
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	w := c.newWrite(opts)
	if _, err := w.commitRequest(ops); err != nil {
		return Receipt{}, w.refuse(err)
	}
	view, err := c.view(ctx, w)
	if err != nil {
		return Receipt{}, err
	}
	return commitUnder(ctx, w, []claimView{view}, ops)
}

// Transact is [Client.Transact] under the claim: work's writes, to any rows, are
// applied together and only while the claim stands. If someone else has changed
// what the claim covers, it gives [ErrStale] and does not run work again.
// Keys and unknown outcomes are as for [Claim.Update].
//
// Inside work, a write through the claim gives [ErrInvalid]: use [Model.In].
func (c *Claim[T]) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...CallOption) (Receipt, error) {
	return claimList{c.core}.transact(ctx, work, opts)
}

// claimList is the claims that one write is made under, in the order in which they are locked.
type claimList []*anyClaim

func (list claimList) transact(ctx context.Context, work func(context.Context, *Tx) error, opts []CallOption) (receipt Receipt, err error) {
	if !list.shareParticipant() {
		return receipt, refusal.Invalid(errors.New("lost replies left the set's claims with several participants, so no commit can carry them all: release it and call ClaimAll again"))
	}
	for _, c := range list {
		if err := c.lock(ctx); err != nil {
			return receipt, err
		}
		defer c.unlock()
	}
	decidedOn := make([]*rawRow, len(list))
	for i, c := range list {
		decidedOn[i] = c.stored.Load()
	}
	w := list[0].newWrite(opts)
	for _, c := range list[1:] {
		w.under = append(w.under, c.lease)
	}
	w.onDoubt = func(write *doubtfulWrite) {
		for _, c := range list {
			c.doubts.add(write)
		}
	}
	err = w.untilFresh(ctx, contest{
		operation: "Claim.Transact",
		model:     list[0].model.name,
		round: func(ctx context.Context, w *write) (err error) {
			receipt, err = list.runRound(ctx, w, decidedOn, work)
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) { return tookKey(record), nil },
	})
	if errors.Is(err, ErrAlreadyApplied) {
		list.catchUp(ctx)
	}
	return receipt, notResumable(err)
}

func (list claimList) runRound(ctx context.Context, w *write, decidedOn []*rawRow, work func(context.Context, *Tx) error) (Receipt, error) {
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

func (list claimList) shareParticipant() bool {
	return !slices.ContainsFunc(list, func(c *anyClaim) bool { return !c.lease.Pipeline().SameCaller(list[0].lease.Pipeline()) })
}

// err is nil while all of the claims may be written under.
func (list claimList) err() (err error) {
	for _, c := range list {
		err = cmp.Or(err, c.lease.Err())
	}
	return err
}

// send makes one write under the claims, and acts on what a refusal says of them.
func (list claimList) send(ctx context.Context, write func() (Receipt, error)) (Receipt, error) {
	if err := list.err(); err != nil {
		return Receipt{}, err
	}
	receipt, err := write()
	hasToken := slices.ContainsFunc(list, func(c *anyClaim) bool { return c.fence != nil })
	switch refused := refusal.Of(err); {
	case refused == nil:
	case refused.Code == CodeClaimLost && len(list) == 1:
		list[0].lease.Lose()
	case refused.Code == CodeFenceTokenStale && len(list[0].fields) > 0 && hasToken:
		// Tokens rise per row, so a later holder of other fields outranks this
		// one. The claim id and the stamp still guard its writes.
		for _, c := range list {
			c.fence = nil
		}
		if !errors.Is(err, ErrOutcomeUnknown) {
			return list.send(ctx, write)
		}
	case refused.Code == CodeClaimLost, refused.Code == CodeFenceTokenStale:
		for _, c := range list {
			c.lease.Distrust() // the server may still have this lease
		}
	}
	if refused := refusal.Of(err); errors.Is(err, ErrStale) {
		_ = read.InChunks(ctx, list, 1, read.SinglesInFlight, func(ctx context.Context, one []*anyClaim) error {
			one[0].catchUpWith(ctx, refused)
			return nil
		})
	}
	for _, c := range list {
		err = c.model.explainHidden(ctx, c.lease.Pipeline(), c.id, err)
	}
	return receipt, notResumable(err)
}

func (list claimList) catchUp(ctx context.Context) {
	for _, c := range list {
		c.behind = true // stays so if the context ends before the read
	}
	_ = read.InChunks(ctx, list, 1, read.SinglesInFlight, func(ctx context.Context, one []*anyClaim) error {
		one[0].catchUp(ctx)
		return nil
	})
}
