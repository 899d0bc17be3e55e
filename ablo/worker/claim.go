package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// heldRow is what the pool needs of a claim, whatever the row's type.
type heldRow interface {
	Context() context.Context
	Progress(context.Context, ablo.Fields) error
	JSON(context.Context) (json.RawMessage, error)
	Update(context.Context, ablo.Fields, ...ablo.CallOption) (ablo.Receipt, error)
	Release() error

	handle(context.Context) error
	// settle finds out what became of any write in doubt, and reads the row again.
	settle(context.Context) error
	position() int64
}

// typedRow is a heldRow. Its calls are guarded where they decode a T, which may run the user's code.
type typedRow[T any] struct {
	*ablo.Claim[T]
	handler func(context.Context, *ablo.Claim[T]) error
}

func (r typedRow[T]) handle(ctx context.Context) error { return r.handler(ctx, r.Claim) }

func (r typedRow[T]) position() int64 { return r.Row().Stamp }

func (r typedRow[T]) settle(ctx context.Context) error {
	return guard(0, func() error {
		_, err := r.Refresh(ctx)
		return err
	})
}

func (r typedRow[T]) Update(ctx context.Context, set ablo.Fields, opts ...ablo.CallOption) (receipt ablo.Receipt, err error) {
	err = guard(0, func() error {
		receipt, err = r.Claim.Update(ctx, set, opts...)
		return err
	})
	return receipt, err
}

// claimer takes a row's claim without waiting.
type claimer func(ctx context.Context, id string, opts []ablo.ClaimOption) (heldRow, error)

func claimsOf[T any](model *ablo.Model[T], handle func(context.Context, *ablo.Claim[T]) error) claimer {
	return func(ctx context.Context, id string, opts []ablo.ClaimOption) (held heldRow, err error) {
		err = guard(0, func() error {
			claim, err := model.TryClaim(ctx, id, opts...)
			if err == nil {
				held = typedRow[T]{claim, handle}
			}
			return err
		})
		return held, err
	}
}

// claim holds a row that does not fit its Go type as JSON, so that its failure is counted and recorded like any other.
func (p *pool) claim(ctx context.Context, id string, cover []ablo.ClaimOption, take claimer) (heldRow, error) {
	opts := slices.Concat(cover, []ablo.ClaimOption{ablo.TTL(p.config.TTL), ablo.Description(p.fleet.self)})
	held, err := take(ctx, id, opts)
	if _, misfit := errors.AsType[*ablo.RowError](err); !misfit && !errors.Is(err, errPanic) {
		return held, err
	}
	fail := func(context.Context, *ablo.Claim[json.RawMessage]) error { return err }
	return claimsOf(p.rows, fail)(ctx, id, opts)
}

// try takes a row from running to its next state.
func (p *pool) try(j job, take claimer) (r result) {
	if err := guard(0, func() error { r = p.hold(j, take); return nil }); err != nil {
		r = p.failed(j, nil, j.failures+1, err)
	}
	if r.gaveUp != nil && p.config.OnGiveUp != nil {
		p.report(r)
	}
	return r
}

// hold claims a row, works on it and releases it.
func (p *pool) hold(j job, take claimer) result {
	if err := rowid.Check(p.rows.Name(), j.id); err != nil {
		return p.giveUp(j, nil, 0, err)
	}
	// The claim outlives the handler's context, so that it is renewed until the handler has returned.
	holding, drop := context.WithCancel(context.WithoutCancel(j.taking))
	defer drop()
	keep := context.AfterFunc(j.taking, drop)
	cover := p.config.Claim
	if j.closed {
		// A claim on the whole row would refuse the person who is about to reopen it.
		cover = []ablo.ClaimOption{ablo.OnlyFields(p.config.Fields.Attempts)}
	}
	claim, err := p.claim(holding, j.id, cover, take)
	stillTaking := keep()
	if err == nil {
		defer claim.Release()
	}
	if !stillTaking {
		return result{job: j}
	}
	if err != nil {
		return p.unclaimed(j, take, err)
	}
	p.granted.Store(true)
	r := p.work(j, claim)
	if row, err := p.lastLook(claim); err == nil {
		r.values, r.asOf = p.readRecord(row).values, claim.position()
		// The pool skips the log up to asOf, so it would not hear of a row that has come back by then.
		if r.notBefore.IsZero() && p.config.Query.TestRow(row) == ablo.Match {
			r.notBefore = time.Now()
		}
	}
	return r
}

// lastLook returns the claimed row with the try's own writes applied.
func (p *pool) lastLook(claim heldRow) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(claim.Context(), recordTime)
	defer cancel()
	return claim.JSON(ctx)
}

// unclaimed tells whether a rival, the row or the pool itself is why a claim failed.
func (p *pool) unclaimed(j job, take claimer, err error) result {
	refusal, _ := errors.AsType[*ablo.Error](err)
	switch {
	case errors.Is(err, ablo.ErrNotFound):
		return result{job: j, raced: true}
	case errors.Is(err, ablo.ErrClaimed):
		lost := result{job: j, raced: true, held: true}
		if refusal != nil && refusal.HeldByClaim != nil {
			lost.rival = refusal.HeldByClaim.Description
		}
		return lost
	case !isLasting(err):
		return p.stumbled(j, nil, err)
	case !p.granted.Load() && p.refusesAnyRow(j.taking, take):
		return result{job: j, fatal: fmt.Errorf("no row can be claimed: %w", err)}
	}
	r := p.stumbled(j, nil, err)
	r.refusal = err
	return r
}

// refusesAnyRow claims a row that does not exist. With a key and options that work, the answer is that it is missing.
func (p *pool) refusesAnyRow(ctx context.Context, take claimer) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	claim, err := p.claim(ctx, rand.Text(), p.config.Claim, take)
	if err == nil {
		_ = claim.Release() // a claim that stays behind runs out
	}
	return isLasting(err)
}

// isLasting reports whether a request was refused in a way that time will not cure.
func isLasting(err error) bool {
	passing := []error{ablo.ErrNotFound, ablo.ErrClaimed, ablo.ErrClaimLost, ablo.ErrStale, ablo.ErrQuotaExceeded, ablo.ErrOutcomeUnknown}
	if slices.ContainsFunc(passing, func(kind error) bool { return errors.Is(err, kind) }) {
		return false
	}
	refusal, refused := errors.AsType[*ablo.Error](err)
	if refused && refusal.Status == http.StatusConflict && refusal.Code == "" {
		return false // a rival's claim, in a reply that was cut short
	}
	_, misfit := errors.AsType[*ablo.RowError](err)
	return refused && !refusal.Retryable() || misfit || errors.Is(err, ablo.ErrInvalid) || errors.Is(err, ablo.ErrReplyTooLarge) || errors.Is(err, errPanic)
}
