package ablo_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// transact hands work a reader that gives -1 for a missing row, and the number of the round.
func (b bank) transact(work func(rows ablo.TxModel[counter], read func(string) int, round int) error, opts ...ablo.WriteOption) error {
	round := 0
	_, err := b.client.Transact(b.Context(), func(ctx context.Context, tx *ablo.Tx) error {
		round++
		return work(b.rows.In(tx), func(id string) int {
			row, err := b.rows.In(tx).Get(ctx, id)
			if err != nil {
				return -1
			}
			return row.Data.Count
		}, round)
	}, opts...)
	return err
}

func TestTransactPreventsWriteSkew(t *testing.T) {
	onEveryServer(t, func(b bank) {
		var wg sync.WaitGroup
		for _, id := range []string{"a", "b"} {
			wg.Go(func() {
				b.equal("error", b.transact(func(rows ablo.TxModel[counter], read func(string) int, _ int) error {
					onCall := read("a") + read("b")
					if time.Sleep(time.Second); onCall < 2 {
						return nil
					}
					return rows.Update(id, ablo.Fields{"count": 0})
				}), nil)
			})
		}
		wg.Wait()
		b.equal("on call", storedCount(b.sim, "a")+storedCount(b.sim, "b"), 1)
	})
}

func TestTransactGuardsAMissingRow(t *testing.T) {
	onEveryServer(t, func(b bank) {
		b.wantErr(b.transact(func(rows ablo.TxModel[counter], read func(string) int, round int) error {
			n := read("c")
			if round == 1 {
				b.sim.Seed("counters", counter{"c", 5})
			}
			return rows.Update("a", ablo.Fields{"count": n})
		}), nil)
		b.wantCounts("5 1")
	})
}

func TestTransactWithoutWritesSeesOneMoment(t *testing.T) {
	refusal := errors.New("no")
	for _, result := range []error{nil, refusal} {
		onEveryServer(t, func(b bank) {
			rounds := 0
			b.wantErr(b.transact(func(_ ablo.TxModel[counter], read func(string) int, round int) error {
				if read("a"); round == 1 {
					b.sim.Seed("counters", counter{"a", 0}, counter{"b", 2})
				}
				if read("b"); round == 1 {
					b.sim.Seed("counters", counter{"a", 1}) // the value that was read, under a new stamp
				}
				rounds = round
				return result
			}), result)
			b.equal("rounds", rounds, 2)
		})
	}
}

func TestTransactSeesItsWritesAndIsAtomic(t *testing.T) {
	onEveryServer(t, func(b bank) {
		for want, spoil := range map[error]func(ablo.TxModel[counter]) error{
			ablo.ErrNotFound: func(rows ablo.TxModel[counter]) error { return rows.Delete("gone") },
			ablo.ErrExists:   func(rows ablo.TxModel[counter]) error { _, err := rows.Create(counter{ID: "b"}); return err },
		} {
			b.wantErr(b.transact(func(rows ablo.TxModel[counter], _ func(string) int, _ int) error {
				return errors.Join(rows.Update("a", ablo.Fields{"count": 9}), spoil(rows))
			}), want)
		}
		b.wantCounts("1 1")
		b.wantErr(b.transact(func(rows ablo.TxModel[counter], read func(string) int, _ int) error {
			id, err := rows.Create(counter{Count: 4})
			err = errors.Join(err, rows.Update("a", ablo.Fields{"count": 3}), rows.Delete("b"))
			b.equal("own writes", []int{read(id), read("a"), read("b")}, "[4 3 -1]")
			return errors.Join(err, rows.Modify(b.Context(), "a", increment))
		}), nil)
		b.wantCounts("4 0")
	})
}

func TestTransactAppliesEachJobOnceUnderFaults(t *testing.T) {
	onEveryServer(t, func(b bank) {
		move := func(rows ablo.TxModel[counter], read func(string) int, _ int) error {
			return errors.Join(rows.Update("a", ablo.Fields{"count": read("a") + 1}), rows.Update("b", ablo.Fields{"count": read("b") + 2}))
		}
		b.wantErr(b.transact(move, ablo.IdempotencyKey("job")), nil)
		b.wantErr(b.transact(move, ablo.IdempotencyKey("job")), ablo.ErrAlreadyApplied)
		b.sim.Inject(ablotest.Fault{Times: 3, Route: "POST /api/v1/commits", LoseReply: true})
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { b.equal("error", b.transact(move), nil) })
		}
		wg.Wait()
		b.wantCounts("10 19")
	})
}

func TestSettleDoesNotTakeAStaleRoundForTheLast(t *testing.T) {
	onEveryServer(t, func(b bank) {
		b.use(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
		b.wantErr(b.transact(func(rows ablo.TxModel[counter], read func(string) int, round int) error {
			n := read("a")
			if round == 1 {
				b.sim.Seed("counters", counter{"a", 5})
			} else {
				b.sim.Inject(ablotest.Fault{Times: 1, Route: "POST /api/v1/commits", Status: 504, LateEffect: time.Minute})
			}
			return rows.Update("a", ablo.Fields{"count": n + 1})
		}, ablo.IdempotencyKey("job")), ablo.ErrOutcomeUnknown)
		_, err := b.client.Commits.Settle(b.Context(), "job")
		b.wantErr(err, ablo.ErrOutcomeUnknown)
		time.Sleep(2 * time.Minute)
		_, err = b.client.Commits.Settle(b.Context(), "job")
		b.wantErr(err, nil)
		b.wantCounts("6 1")
	})
}

func TestTransactWithholdsAnUncheckedVerdict(t *testing.T) {
	onEveryServer(t, func(b bank) {
		b.wantErr(b.transact(func(_ ablo.TxModel[counter], read func(string) int, _ int) error {
			_ = read("a") + read("b")
			b.sim.Inject(ablotest.Fault{Status: 429})
			return errors.New("too little money")
		}), ablo.ErrRateLimited)
	})
}
