package realtime_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

type task struct {
	ID string `json:"id"`
	N  int    `json:"n"`
}

// seed adds the tasks numbered from first to before end.
func seed(sim *ablotest.Server, first, end int) {
	rows := make([]task, 0, end-first)
	for n := first; n < end; n++ {
		rows = append(rows, task{"t" + strconv.Itoa(n), n})
	}
	sim.Seed("tasks", rows)
}

func TestEveryChangeOnceInOrderUnderFaults(t *testing.T) {
	const total = 100_000
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithSeed(7), ablotest.WithLogGaps())
		live := stream.New(sim, stream.WithPageSize(150), stream.WithMaxBehind(5000))
		live.LosePushes(0.3)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		written := make(chan struct{})
		go func() {
			defer close(written)
			random := rand.New(rand.NewPCG(7, 7))
			for n := 0; n < total; {
				end := min(total, n+1+random.IntN(1<<random.IntN(10)))
				seed(sim, n, end)
				n = end
				switch random.IntN(100) {
				case 0, 1:
					live.DropSockets()
				case 2:
					live.ExpireTokens()
				}
				time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			}
		}()
		next := 0
		for event, err := range realtime.Watch(ctx, ablo.NewModel[task](live.Client(), "tasks"), ablo.FromBeginning()) {
			if err != nil || event.After.N != next {
				t.Errorf("change %d: got %+v, %v", next, event, err)
				break
			}
			if next++; next == total {
				break
			}
			if next%4999 == 0 {
				live.DropSockets() // in the middle of a reply
			}
		}
		<-written
		if upgrades := count(sim, "/sync/ws"); upgrades < 10 {
			t.Errorf("only %d sockets were opened", upgrades)
		}
	})
}

func count(sim *ablotest.Server, route string) (n int) {
	for _, r := range sim.Requests() {
		if strings.HasSuffix(r.Path, route) {
			n++
		}
	}
	return n
}

func TestManyGroupsAndAnOldServer(t *testing.T) {
	for generation, size := range map[ablotest.Generation]int{ablotest.V055: 200, ablotest.Newest: 5000} {
		synctest.Test(t, func(t *testing.T) {
			sim := ablotest.New(ablotest.WithGeneration(generation))
			seed(sim, 0, 3)
			var groups []string
			for n := range size {
				groups = append(groups, "tasks:t"+strconv.Itoa(n+1))
			}
			wantPositions(t, realtime.Changes(t.Context(), stream.New(sim).Client(), ablo.FromBeginning(), realtime.Groups(groups...)), 2, 3)
		})
	}
}

func TestCursorsPassBetweenFeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithLogGaps())
		for n := range 6 {
			seed(sim, n, n+1)
			sim.Seed("notes", task{ID: strconv.Itoa(n)})
		}
		tasks, cursor := ablo.NewModel[task](stream.New(sim).Client(), "tasks"), ""
		for n := range 6 {
			events := realtime.Watch(t.Context(), tasks, ablo.AfterCursor(cursor))
			if n%2 == 1 {
				events = tasks.Watch(t.Context(), ablo.AfterCursor(cursor))
			}
			for event, err := range events {
				if err != nil || event.After.N != n || event.RowID != "t"+strconv.Itoa(n) {
					t.Fatalf("change %d: got %+v, %v", n, event, err)
				}
				cursor = event.Cursor
				break
			}
		}
	})
}

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		seed(sim, 0, 1)
		ctx, cancel := context.WithTimeout(t.Context(), 59*time.Minute)
		defer cancel()
		got, err := positions(realtime.Changes(ctx, stream.New(sim).Client(), ablo.FromNow()), 1)
		if len(got) > 0 || !errors.Is(err, context.DeadlineExceeded) || count(sim, "/capabilities") != 2 || count(sim, "/sync/ws") != 2 {
			t.Errorf("got %v, %v after %d mints and %d upgrades", got, err, count(sim, "/capabilities"), count(sim, "/sync/ws"))
		}
	})
}

func TestLeavingClosesTheSocketAndKeepsClaimsAndPlace(t *testing.T) {
	defer goleak.VerifyNone(t)
	sim := ablotest.New()
	seed(sim, 0, 2)
	client := stream.New(sim).Client()
	claim, err := ablo.NewModel[task](client, "tasks").Claim(t.Context(), "t0")
	if err != nil {
		t.Fatal(err)
	}
	changes := realtime.Changes(t.Context(), client, ablo.FromBeginning())
	wantPositions(t, changes, 1)
	wantPositions(t, changes, 2)
	if _, err := claim.Update(t.Context(), ablo.Fields{"n": 9}); err != nil {
		t.Error(err)
	}
	if err := claim.Release(); err != nil {
		t.Error(err)
	}
}

func TestCatchesUpWhenOnlyHiddenChangesPutItTooFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		live := stream.New(sim, stream.WithMaxBehind(5))
		minted, err := live.Client().Credentials.Mint(t.Context(), ablo.NewCapability{Operations: []string{"tasks.read"}, TTL: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		sim.Seed("notes", make([]struct{}, 10))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ctx = ablo.WithFeedTrace(ctx, ablo.FeedTrace{CaughtUp: func(time.Time) { cancel() }})
		n, err := drain(realtime.Changes(ctx, live.Client(ablo.WithAPIKey(minted.Token.Reveal())), ablo.FromBeginning()))
		if n > 0 || !errors.Is(err, context.Canceled) {
			t.Errorf("got %d changes, %v", n, err)
		}
	})
}
