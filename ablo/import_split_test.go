package ablo_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// sizeGateway answers 413 to a body above 256 KiB, and passes other requests on.
type sizeGateway struct {
	sim *ablotest.Server
	// onCommit, if not nil, is called before a commit is passed on.
	onCommit func()
}

func (g sizeGateway) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPost {
		return g.sim.RoundTrip(r)
	}
	body, _ := io.ReadAll(r.Body)
	if len(body) > 256<<10 {
		reply := httptest.NewRecorder()
		http.Error(reply, "<h1>Too large</h1>", http.StatusRequestEntityTooLarge)
		return reply.Result(), nil
	}
	if g.onCommit != nil {
		g.onCommit()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	return g.sim.RoundTrip(r)
}

func (g sizeGateway) parcels() *ablo.Model[parcel] {
	return parcels(g.sim, ablo.WithHTTPClient(&http.Client{Transport: g}))
}

// weighty makes chunks of six rows, of which two pass the gateway together.
func weighty(p *parcel) error { p.Note = strings.Repeat("x", 100<<10); return nil }

func TestImportSplitsAChunkThatIsTooLarge(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		start := time.Now()
		report, err := sizeGateway{sim: sim}.parcels().Import(t.Context(), "load", numbered(14, weighty))
		if err != nil || report.Written != 14 || time.Since(start) > 3*time.Second {
			t.Fatalf("got %+v and %v after %v", report, err, time.Since(start))
		}
		wantParcelsOnce(t, sim, 14)
		time.Sleep(72 * time.Hour)
		if report := mustImport(t, sim, numbered(14, weighty)); report.Skipped != 14 || report.Written != 0 {
			t.Fatalf("got %+v", report)
		}
	}, ablotest.WithConfirmationLag(time.Second))
}

func TestImportKilledBetweenPiecesGoesOn(t *testing.T) {
	for _, gatewayStays := range []bool{true, false} {
		for _, pause := range []time.Duration{0, 72 * time.Hour} {
			onNewest(t, func(t *testing.T, sim *ablotest.Server) {
				ctx, kill := context.WithCancel(t.Context())
				defer kill()
				commits := 0
				dying := sizeGateway{sim, func() {
					if commits++; commits == 3 {
						kill()
					}
				}}
				report, err := dying.parcels().Import(ctx, "load", numbered(8, weighty), ablo.ImportInFlight(1))
				if !errors.Is(err, ablo.ErrOutcomeUnknown) || len(report.In) > 0 {
					t.Fatalf("got %+v and %v, though nothing was confirmed", report, err)
				}
				time.Sleep(pause)
				report, err = parcels(sim).Import(t.Context(), "load", numbered(8, weighty, atParcel(2, parcel{Note: "new"}, nil)))
				if !errors.Is(err, ablo.ErrInputChanged) {
					t.Fatalf("got %v", err)
				}
				wantRanges(t, report, "in [1-2] unknown [] out [3-end]")

				model := parcels(sim)
				if gatewayStays {
					model = sizeGateway{sim: sim}.parcels()
				}
				report, err = model.Import(t.Context(), "load", numbered(8, weighty))
				if err != nil || report.Skipped != 2 || report.Written != 6 {
					t.Fatalf("got %+v and %v", report, err)
				}
				wantParcelsOnce(t, sim, 8)
			}, ablotest.WithConnectedDatabase(time.Second))
		}
	}
}

func TestImportNamesARowThatIsTooLargeAndGoesOnOnceItIsMended(t *testing.T) {
	onNewest(t, func(t *testing.T, sim *ablotest.Server) {
		model := sizeGateway{sim: sim}.parcels()
		report, err := model.Import(t.Context(), "load", numbered(9, atParcel(5, parcel{Note: strings.Repeat("x", 300<<10)}, nil)))
		if bad, _ := errors.AsType[*ablo.ImportRowsError](err); bad == nil || bad.Rows.String() != "5" {
			t.Fatalf("got %v", err)
		}
		wantRanges(t, report, "in [1-4] unknown [] out [5-end]")
		if _, err := model.Import(t.Context(), "load", numbered(4)); !errors.Is(err, ablo.ErrInputChanged) {
			t.Fatalf("a shorter input gave %v", err)
		}
		mustImport(t, sim, numbered(9))
		wantParcelsOnce(t, sim, 9)
	}, ablotest.WithConnectedDatabase(time.Second))
}

func TestImportMeetsARunThatCutTheChunkElsewhere(t *testing.T) {
	for _, splitterWins := range []bool{true, false} {
		onNewest(t, func(t *testing.T, sim *ablotest.Server) {
			winner, loser := sizeGateway{sim: sim}.parcels(), parcels(sim)
			if !splitterWins {
				winner, loser = loser, winner
			}
			// The iterator runs after the records were read, so the loser learns of the winner only by its key.
			report, err := loser.Import(t.Context(), "load", numbered(5, weighty, func(p *parcel) (err error) {
				if p.N == 1 {
					_, err = winner.Import(t.Context(), "load", numbered(5, weighty))
				}
				return err
			}))
			if err != nil {
				t.Fatal(err)
			}
			wantRanges(t, report, "in [1-5] unknown [] out []")
			wantParcelsOnce(t, sim, 5)
		}, ablotest.WithConnectedDatabase(time.Second))
	}
}
