package ablo_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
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

func TestResumeKeepsDoubtAndDeadline(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		rows := counters(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
		sim.Inject(ablotest.Fault{Route: "PATCH", LoseReply: true, Times: 1})
		_, err := rows.Modify(t.Context(), "c", increment)
		first, ok := errors.AsType[*ablo.UnknownOutcomeError](err)
		if !ok {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Hour)
		for _, route := range []string{"GET", "PATCH"} {
			sim.Inject(ablotest.Fault{Route: route, Status: 429, Code: ablo.CodeRateLimitExceeded, Times: 1})
			_, err = rows.Modify(t.Context(), "c", increment, ablo.Resume(first))
			if again, ok := errors.AsType[*ablo.UnknownOutcomeError](err); !ok || !again.ResumeBefore.Equal(first.ResumeBefore) {
				t.Errorf("resumed into a refused %s: %v", route, err)
			}
		}
		if _, err = rows.Modify(t.Context(), "c", increment, ablo.Resume(first)); !errors.Is(err, ablo.ErrAlreadyApplied) {
			t.Errorf("resumed in time: %v", err)
		}
		time.Sleep(6 * time.Hour)
		if _, err = rows.Modify(t.Context(), "c", increment, ablo.Resume(first)); !errors.Is(err, ablo.ErrOutcomeUnknown) {
			t.Errorf("resumed too late: %v", err)
		}
		if got := storedCount(sim, "c"); got != 1 {
			t.Errorf("count is %d, want 1", got)
		}
	})
}

func TestKeyOfACreateDoesNotPassForAModify(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		rows, key := counters(sim), ablo.IdempotencyKey("order:1")
		if _, err := rows.Create(t.Context(), counter{ID: "c"}, key); err != nil {
			t.Fatal(err)
		}
		if _, err := rows.Modify(t.Context(), "c", increment, key); !errors.Is(err, ablo.ErrKeyReused) {
			t.Error(err)
		}
	})
}

func TestModifyKeepsNestedMembersThatTheTypeLacks(t *testing.T) {
	type part struct {
		A int `json:"a"`
	}
	type doc struct {
		Meta part   `json:"meta"`
		List []part `json:"list"`
	}
	for want, change := range map[string]func(*doc){
		`{"list":[{"a":1,"x":1},{"a":2,"x":2}],"meta":{"a":2,"b":2}}`:         func(d *doc) { d.Meta.A++ },
		`{"list":[{"a":1,"x":1},{"a":2,"x":2},{"a":3}],"meta":{"a":1,"b":2}}`: func(d *doc) { d.List = append(d.List, part{3}) },
		`{"list":[{"a":2,"x":2}],"meta":{"a":1,"b":2}}`:                       func(d *doc) { d.List = d.List[1:] },
		`{"list":[{"a":2,"x":2},{"a":1,"x":1}],"meta":{"a":1,"b":2}}`:         func(d *doc) { slices.Reverse(d.List) },
	} {
		sim := ablotest.New()
		sim.Seed("docs", json.RawMessage(`{"id":"d","meta":{"a":1,"b":2},"list":[{"a":1,"x":1},{"a":2,"x":2}]}`))
		_, err := ablo.NewModel[doc](sim.Client(), "docs").Modify(t.Context(), "d", func(d *doc) error { change(d); return nil })
		row, _ := sim.Row("docs", "d")
		delete(row, "id")
		if got, _ := json.Marshal(row); err != nil || string(got) != want {
			t.Errorf("stored %s (%v), want %s", got, err, want)
		}
	}
}

func TestFieldsUnderTheWrongNameAreNotWritten(t *testing.T) {
	type untagged struct{ Count int }
	type miscased struct {
		Count int `json:"COUNT"`
	}
	sim := ablotest.New()
	sim.Seed("counters", counter{ID: "c", Count: 1})
	_, created := ablo.NewModel[untagged](sim.Client(), "counters").Create(t.Context(), untagged{})
	_, modified := ablo.NewModel[miscased](sim.Client(), "counters").Modify(t.Context(), "c", func(m *miscased) error { m.Count++; return nil })
	if !strings.Contains(fmt.Sprint(created), "field Count") || !strings.Contains(fmt.Sprint(modified), `"COUNT" as "count"`) {
		t.Errorf("Create: %v; Modify: %v", created, modified)
	}
}

func TestTimesCompareAsInstants(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("events", ablo.Fields{"id": "a", "at": "2027-01-02T10:00:00.000Z"}, ablo.Fields{"id": "b", "at": "2027-01-02T11:00:00+02:00"})
	since := ablo.Ge("at", time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC))
	page, err := ablo.NewModel[ablo.Fields](sim.Client(), "events").List(t.Context(), ablo.Query{Where: []ablo.Clause{since}})
	if err != nil || len(page.Rows) != 1 || page.Rows[0].ID != "a" {
		t.Errorf("%+v, %v", page.Rows, err)
	}
}
