package ablo_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestEveryOutcomeIsTrueUnderLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithSeed(2))
		loseOneInFive(sim)
		// Two attempts leave enough calls unknown to test what follows.
		rows := counters(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 2}))
		random := rand.New(rand.NewPCG(2, 0))
		var applied, refused, unknown int
		for i := range 10_000 {
			id, key := fmt.Sprint("c", random.IntN(100)), fmt.Sprint("write-", i)
			choice, stamp := random.IntN(5), random.Int64N(int64(i)+1)
			write := func() (err error) {
				switch opt := ablo.IdempotencyKey(key); choice {
				case 0:
					_, err = rows.Create(t.Context(), counter{ID: id}, opt)
				case 1:
					_, err = rows.Update(t.Context(), id, ablo.Fields{"count": i}, opt)
				case 2:
					_, err = rows.Update(t.Context(), id, ablo.Fields{"count": i}, opt, ablo.ReadAt(stamp))
				case 3:
					_, err = rows.Modify(t.Context(), id, increment, opt)
				default:
					_, err = rows.Delete(t.Context(), id, opt)
				}
				return err
			}
			err := write()
			if doubt, ok := errors.AsType[*ablo.UnknownOutcomeError](err); ok {
				unknown++
				if doubt.IdempotencyKey != key || !doubt.ResumeBefore.After(time.Now()) {
					t.Fatalf("%s cannot be resumed: %v", key, err)
				}
				for !isAnswer(err) {
					err = write()
				}
			}
			want := 0
			if err == nil || errors.Is(err, ablo.ErrAlreadyApplied) {
				want = 1
			}
			if got := sim.Applied(key); got != want {
				t.Fatalf("%s (kind %d) was applied %d times, and the call said: %v", key, choice, got, err)
			}
			applied, refused = applied+want, refused+1-want
		}
		t.Logf("%d applied, %d not applied; %d were unknown and then settled", applied, refused, unknown)
		if applied < 1000 || refused < 1000 || unknown < 100 {
			t.Error("the run did not meet every outcome often enough")
		}
	})
}

// isAnswer reports whether the server itself decided the call.
func isAnswer(err error) bool {
	_, refused := errors.AsType[*ablo.Error](err)
	return err == nil || errors.Is(err, ablo.ErrAlreadyApplied) || refused && !errors.Is(err, ablo.ErrOutcomeUnknown)
}

func TestFiftyRivalsAllFinish(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		sim.Inject(ablotest.Fault{Chance: 0.05, LoseReply: true}, ablotest.Fault{Delay: 50 * time.Millisecond})
		rows := counters(sim)
		var rivals sync.WaitGroup
		for range 50 {
			rivals.Go(func() {
				for range 3 {
					if _, err := rows.Modify(t.Context(), "c", increment); err != nil {
						t.Error(err)
					}
				}
			})
		}
		rivals.Wait()
		if got := storedCount(sim, "c"); got != 150 {
			t.Errorf("count is %d, want 150", got)
		}
	})
}

func TestJobDeliveredTwiceAppliesOnce(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"}, counter{ID: "other"})
		rows, key := counters(sim), ablo.IdempotencyKey("job:1")
		if _, err := rows.Modify(t.Context(), "c", increment, key); err != nil {
			t.Fatal(err)
		}
		if _, err := rows.Modify(t.Context(), "c", increment, key); !errors.Is(err, ablo.ErrAlreadyApplied) {
			t.Errorf("second delivery: %v", err)
		}
		refuse := func(*counter) error { return errors.New("already counted") }
		if _, err := rows.Modify(t.Context(), "c", refuse, key); !errors.Is(err, ablo.ErrAlreadyApplied) {
			t.Errorf("second delivery that refuses: %v", err)
		}
		if _, err := rows.Modify(t.Context(), "other", increment, key); !errors.Is(err, ablo.ErrKeyReused) {
			t.Errorf("same key on another row: %v", err)
		}
		if c, other := storedCount(sim, "c"), storedCount(sim, "other"); c != 1 || other != 0 {
			t.Errorf("counts are %d and %d, want 1 and 0", c, other)
		}
	})
}

func TestQueuedWriteIsReadableOnReturn(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		rows := counters(sim)
		receipt, err := rows.Create(t.Context(), counter{Count: 7})
		if err != nil || !receipt.Confirmed() {
			t.Fatalf("%+v, %v", receipt, err)
		}
		if row, err := rows.Get(t.Context(), receipt.RowID); err != nil || row.Data.Count != 7 {
			t.Errorf("%+v, %v", row, err)
		}
	}, ablotest.WithConfirmationLag(5*time.Second))
}
