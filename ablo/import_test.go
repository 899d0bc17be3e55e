package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// parcel has no id of its own, so a row written twice shows as two rows.
type parcel struct {
	ID   string `json:"id,omitempty"`
	N    int    `json:"n"`
	Note string `json:"note,omitempty"`
}

const commitRoute = "POST /api/v1/commits"

// numbered yields parcels 1 to count, each after the edits.
func numbered(count int, edits ...func(*parcel) error) iter.Seq2[parcel, error] {
	return func(yield func(parcel, error) bool) {
		for n := 1; n <= count; n++ {
			p, err := parcel{N: n}, error(nil)
			for _, edit := range edits {
				err = edit(&p)
			}
			if !yield(p, err) {
				return
			}
		}
	}
}

func atParcel(n int, change parcel, err error) func(*parcel) error {
	return func(p *parcel) error {
		if p.N != n {
			return nil
		}
		p.ID, p.Note = change.ID, change.Note
		return err
	}
}

// bulky makes chunks of two rows, which keeps tests of many chunks quick.
func bulky(p *parcel) error { p.Note = strings.Repeat("x", 270<<10); return nil }

func parcels(sim *ablotest.Server, opts ...ablo.Option) *ablo.Model[parcel] {
	return ablo.NewModel[parcel](sim.Client(opts...), "parcels")
}

func wantParcelsOnce(t *testing.T, sim *ablotest.Server, count int) {
	t.Helper()
	rows, seen := sim.Rows("parcels"), make([]bool, count+1)
	for _, row := range rows {
		n := int(row["n"].(float64))
		if n > count || seen[n] {
			t.Fatalf("parcel %d is there twice, or should not be there", n)
		}
		seen[n] = true
	}
	if len(rows) != count {
		t.Fatalf("%d parcels are stored, want %d", len(rows), count)
	}
}

func wantRanges(t *testing.T, r ablo.ImportReport, want string) {
	t.Helper()
	if got := fmt.Sprint("in ", r.In, " unknown ", r.Unknown, " out ", r.Out); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func mustImport(t *testing.T, sim *ablotest.Server, rows iter.Seq2[parcel, error], opts ...ablo.ImportOption) ablo.ImportReport {
	t.Helper()
	report, err := parcels(sim).Import(t.Context(), "load", rows, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func onNewest(t *testing.T, test func(*testing.T, *ablotest.Server), opts ...ablotest.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, ablotest.New(opts...)) })
}

func TestImportUnderFaultsThenAgainDaysLater(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Inject(ablotest.Fault{Route: commitRoute, LoseReply: true, Times: 1})
		loseOneInFive(sim)
		var done []int
		mustImport(t, sim, numbered(1001), ablo.OnImportProgress(func(p ablo.ImportProgress) { done = append(done, p.Written) }))
		if !slices.Equal(done, []int{500, 1000, 1001}) {
			t.Errorf("progress was %v", done)
		}
		time.Sleep(72 * time.Hour)
		report := mustImport(t, sim, numbered(1001))
		if report.Written != 0 || report.Skipped != 1001 {
			t.Errorf("got %+v", report)
		}
		wantRanges(t, report, "in [1-1001] unknown [] out []")
		wantParcelsOnce(t, sim, 1001)
	}, ablotest.WithConfirmationLag(time.Second))
}

func TestImportGoesOnAfterABadRowIsMended(t *testing.T) {
	for row, edit := range map[int]func(*parcel) error{
		700:  atParcel(700, parcel{}, io.ErrUnexpectedEOF),
		1001: atParcel(1001, parcel{Note: "\xff"}, nil), // mended by removing it
	} {
		onNewest(t, func(t *testing.T, sim *ablotest.Server) {
			report, err := parcels(sim).Import(t.Context(), "load", numbered(1001, edit))
			bad, _ := errors.AsType[*ablo.ImportRowsError](err)
			if !errors.Is(err, ablo.ErrPartlyApplied) || bad == nil || bad.Rows.First != row || errors.Is(err, io.ErrUnexpectedEOF) != (row == 700) {
				t.Fatalf("got %v", err)
			}
			wantRanges(t, report, "in [1-500] unknown [] out [501-end]")
			mustImport(t, sim, numbered(1000))
			wantParcelsOnce(t, sim, 1000)
		})
	}
}

func TestImportNoticesChangedInput(t *testing.T) {
	onNewest(t, func(t *testing.T, sim *ablotest.Server) {
		mustImport(t, sim, numbered(1000))
		time.Sleep(48 * time.Hour)
		for _, c := range []struct {
			rows iter.Seq2[parcel, error]
			want string
		}{
			{numbered(1000, atParcel(600, parcel{Note: "new"}, nil)), "difference in rows 501-1000"},
			{numbered(1001), "longer"}, {numbered(999), "shorter"}, {numbered(500), "shorter"}, {numbered(0), "shorter"},
		} {
			report, err := parcels(sim).Import(t.Context(), "load", c.rows)
			if !errors.Is(err, ablo.ErrInputChanged) || !errors.Is(err, ablo.ErrPartlyApplied) || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			wantRanges(t, report, "in [1-1000] unknown [] out [1001-end]")
		}
		wantParcelsOnce(t, sim, 1000)
	})
}

func TestImportFillsAGapOnlyIfTheRowsAfterItAreUnchanged(t *testing.T) {
	onNewest(t, func(t *testing.T, sim *ablotest.Server) {
		twice := func(p *parcel) error { // the server refuses the eighth chunk
			if p.N == 15 || p.N == 16 {
				p.ID = "same"
			}
			return bulky(p)
		}
		// In waves of three, the ninth chunk is on its way before the eighth is refused.
		sim.Inject(ablotest.Fault{Route: commitRoute, Delay: time.Second})
		report, err := parcels(sim).Import(t.Context(), "load", numbered(18, twice), ablo.ImportInFlight(3))
		failure, _ := errors.AsType[*ablo.ImportError](err)
		if !errors.Is(err, ablo.ErrPartlyApplied) || errors.Is(err, ablo.ErrExists) || !errors.Is(failure.Err, ablo.ErrExists) {
			t.Fatalf("got %v", err)
		}
		const ranges = "in [1-14 17-18] unknown [] out [15-16 19-end]"
		wantRanges(t, report, ranges)

		without16 := func(p *parcel) error {
			if p.N >= 16 {
				p.N++
			}
			return bulky(p)
		}
		report, err = parcels(sim).Import(t.Context(), "load", numbered(17, without16), ablo.ImportInFlight(1))
		if !errors.Is(err, ablo.ErrInputChanged) {
			t.Fatalf("got %v", err)
		}
		wantRanges(t, report, ranges)
		mustImport(t, sim, numbered(18, bulky))
		wantParcelsOnce(t, sim, 18)
	})
}

func TestImportOutcomes(t *testing.T) {
	onNewest(t, func(t *testing.T, sim *ablotest.Server) {
		run := func(fault ablotest.Fault) (ablo.ImportReport, error) {
			defer sim.ClearFaults()
			sim.Inject(fault)
			return parcels(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 2})).Import(t.Context(), "load", numbered(501), ablo.ImportInFlight(1))
		}
		limited := ablotest.Fault{Route: commitRoute, Status: http.StatusTooManyRequests}
		report, err := run(limited)
		if !errors.Is(err, ablo.ErrRateLimited) || errors.Is(err, ablo.ErrPartlyApplied) {
			t.Fatalf("got %v", err)
		}
		wantRanges(t, report, "in [] unknown [] out [1-end]")

		report, err = run(ablotest.Fault{Route: commitRoute, LoseReply: true})
		if _, ok := errors.AsType[*ablo.UnknownOutcomeError](err); !ok || !errors.Is(err, ablo.ErrOutcomeUnknown) {
			t.Fatalf("got %v", err)
		}
		wantRanges(t, report, "in [] unknown [1-500] out [501-end]")

		report, err = run(limited)
		if errors.Is(err, ablo.ErrRateLimited) || errors.Is(err, ablo.ErrOutcomeUnknown) || !errors.Is(err, ablo.ErrPartlyApplied) {
			t.Fatalf("got %v", err)
		}
		wantRanges(t, report, "in [1-500] unknown [] out [501-end]")

		mustImport(t, sim, numbered(501))
		wantParcelsOnce(t, sim, 501)
	})
}

func TestImportMeetsACrashedRunsChunkInFlight(t *testing.T) {
	for _, note := range []string{"", "changed"} {
		onNewest(t, func(t *testing.T, sim *ablotest.Server) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			go parcels(sim).Import(ctx, "load", numbered(3)) //nolint:errcheck // the run that crashes
			time.Sleep(2 * time.Second)
			report, err := parcels(sim).Import(t.Context(), "load", numbered(3, atParcel(2, parcel{Note: note}, nil)))
			if note == "" && err != nil || note != "" && !errors.Is(err, ablo.ErrInputChanged) || fmt.Sprint(report.In) != "[1-3]" {
				t.Fatalf("got %+v, %v", report, err)
			}
			wantParcelsOnce(t, sim, 3)
		}, ablotest.WithSlowWrites(6*time.Second))
	}
}

func TestImportAfterItsRecordsAreGone(t *testing.T) {
	onNewest(t, func(t *testing.T, sim *ablotest.Server) {
		mustImport(t, sim, numbered(3))
		time.Sleep(91 * 24 * time.Hour)
		report, err := parcels(sim).Import(t.Context(), "load", numbered(3))
		if _, ok := errors.AsType[*ablo.UnknownOutcomeError](err); !ok || errors.Is(err, ablo.ErrExists) {
			t.Fatalf("got %v", err)
		}
		wantRanges(t, report, "in [] unknown [1-end] out []")
		wantParcelsOnce(t, sim, 3)
	})
}

func TestImportRefusesBadArguments(t *testing.T) {
	sim := ablotest.New()
	_, noKey := parcels(sim).Import(t.Context(), "", numbered(1))
	_, tooMany := parcels(sim).Import(t.Context(), "load", numbered(1), ablo.ImportInFlight(9))
	if noKey == nil || tooMany == nil || sim.RequestCount() != 0 {
		t.Fatalf("got %v and %v after %d requests", noKey, tooMany, sim.RequestCount())
	}
}
