package ablo_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// bank is a simulator with the counters a and b at 1.
type bank struct {
	*wire
	sim  *ablotest.Server
	rows *ablo.Model[counter]
}

func newBank(t *testing.T, sim *ablotest.Server) bank {
	sim.Seed("counters", counter{"a", 1}, counter{"b", 1})
	client := sim.Client()
	return bank{&wire{T: t, client: client}, sim, ablo.NewModel[counter](client, "counters")}
}

// onEveryServer runs test on both generations: plain, with 404 for missing rows, and with lag.
func onEveryServer(t *testing.T, test func(bank)) {
	for name, opts := range map[string][]ablotest.Option{
		"plain": nil, "404": {ablotest.WithMissingAs404()}, "lag": {ablotest.WithConfirmationLag(50 * time.Millisecond)},
	} {
		t.Run(name, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) { test(newBank(t, sim)) }, opts...)
		})
	}
}

func (b bank) set(id string, n int) ablo.Op { return b.rows.UpdateOp(id, ablo.Fields{"count": n}) }

func (b bank) commit(ops ...ablo.Op) error {
	_, err := b.client.Commit(b.Context(), ops)
	return err
}

func (b bank) stamp() int64 {
	row, err := b.rows.Get(b.Context(), "a")
	b.wantErr(err, nil)
	return row.Stamp
}

func (b bank) wantCounts(want string) {
	b.Helper()
	b.equal("a and b", fmt.Sprint(storedCount(b.sim, "a"), storedCount(b.sim, "b")), want)
}

func statusesOf(r ablo.Receipt) (statuses []ablo.OpStatus) {
	for _, result := range r.Results {
		statuses = append(statuses, result.Status)
	}
	return statuses
}

func TestCommitIsAllOrNothing(t *testing.T) {
	onEveryServer(t, func(b bank) {
		old := b.stamp()
		b.wantErr(b.commit(b.set("a", 2), b.set("b", 2).Where(ablo.Fields{"count": 9})), ablo.ErrPrecondition)
		b.wantCounts("1 1")
		b.sim.Inject(ablotest.Fault{Times: 1, LoseReply: true})
		b.wantErr(b.commit(b.set("a", 2), b.set("b", 3).Where(ablo.Fields{"count": 1}), b.rows.CreateOp(counter{})), nil)
		b.wantErr(b.commit(b.set("a", 5), b.rows.ArchiveOp("b").ReadAt(old)), ablo.ErrStale)
		b.wantCounts("2 3")
		b.equal("rows", len(b.sim.Rows("counters")), 3)
	})
}

func TestCommitAndSettleAgreeOnAMissingRow(t *testing.T) {
	onEveryServer(t, func(b bank) {
		b.wantErr(b.commit(b.set("gone", 2)), ablo.ErrNotFound)
		receipt, err := b.client.Commit(b.Context(), []ablo.Op{b.set("a", 2), b.set("gone", 2)}, ablo.IdempotencyKey("k"))
		if storedCount(b.sim, "a") == 1 {
			b.wantErr(err, ablo.ErrNotFound)
			return
		}
		b.wantErr(err, ablo.ErrPartlyApplied)
		b.equal("results", statusesOf(receipt), "[applied missing]")
		_, err = b.client.Commits.Settle(b.Context(), "k")
		b.wantErr(err, ablo.ErrPartlyApplied)
	})
}

func TestReplayTellsModelsApartUnderNotify(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBank(t, ablotest.New(ablotest.WithGeneration(ablotest.V055)))
		b.sim.Seed("others", counter{"a", 1})
		old := b.stamp()
		b.sim.Seed("others", counter{"a", 2})
		b.sim.Inject(ablotest.Fault{Times: 1, LoseReply: true})
		ops := []ablo.Op{b.set("a", 7), ablo.NewModel[counter](b.client, "others").DeleteOp("a")}
		receipt, err := b.client.Commit(t.Context(), ops, ablo.ReadAt(old), ablo.OnStale(ablo.Notify))
		b.wantErr(err, ablo.ErrPartlyApplied)
		b.equal("results", statusesOf(receipt), "[applied held back]")
		b.wantCounts("7 1")
	})
}

func TestClaimCommitKeepsTheCallersGuard(t *testing.T) {
	onEveryServer(t, func(b bank) {
		old := b.stamp()
		b.wantErr(b.commit(b.set("a", 2)), nil)
		claim, err := b.rows.Claim(b.Context(), "a")
		b.wantErr(err, nil)
		_, err = claim.Commit(b.Context(), []ablo.Op{b.set("a", 9).ReadAt(old), b.set("b", 9)})
		b.wantErr(err, ablo.ErrStale)
		_, err = claim.Commit(b.Context(), []ablo.Op{b.set("a", 3), b.set("b", 3)})
		b.wantErr(errors.Join(err, claim.Release()), nil)
		b.wantCounts("3 3")
		b.equal("the claim's row", claim.Row().Data.Count, 3)
	})
}

func TestSettleOfACommit(t *testing.T) {
	onEveryServer(t, func(b bank) {
		_, _ = b.client.Commit(b.Context(), []ablo.Op{b.set("a", 2)}, ablo.IdempotencyKey("done"), ablo.AcceptQueued())
		_, _ = b.client.Commit(b.Context(), []ablo.Op{b.set("b", 2).ReadAt(0)}, ablo.IdempotencyKey("stale"))
		for key, want := range map[string]error{"done": nil, "stale": ablo.ErrStale, "unseen": ablo.ErrOutcomeUnknown} {
			_, err := b.client.Commits.Settle(b.Context(), key)
			b.wantErr(err, want)
		}
	})
}
