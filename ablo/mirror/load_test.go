package mirror_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
)

const (
	busyRows      = 1000
	rowsInCommit  = 250 // so that pages of the log end inside commits
	commitPause   = 50 * time.Millisecond
	busyCommits   = 120
	commitsInTurn = busyRows / rowsInCommit
)

// busy makes 5,000 changes a second, with the mirror 40 ms away.
// Commit n gives the count n to a quarter of the rows, and moves them to the other shelf.
// It fails if the mirror shows half a commit or understates its delay, and returns the longest delay and the last commit shown.
func (w world) busy(where ...ablo.Clause) (longest time.Duration, shown int) {
	for i := range busyRows {
		w.sim.Seed("items", item{ID: fmt.Sprint("r", i), Shelf: new("low"), Tags: []string{}})
	}
	m := w.start(mirror.Where(where...))
	for n := 1; n <= busyCommits; n++ {
		var ops []ablo.Op
		shelf := []string{"top", "low"}[n/commitsInTurn%2]
		if n%commitsInTurn%2 == 1 { // some rows are always on each shelf
			shelf = []string{"low", "top"}[n/commitsInTurn%2]
		}
		for i := range rowsInCommit {
			ops = append(ops, w.near.UpdateOp(fmt.Sprint("r", n%commitsInTurn*rowsInCommit+i), ablo.Fields{"count": n, "shelf": shelf}))
		}
		must(w.near.Client().Commit(w.ctx, ops, ablo.AcceptQueued()))
		time.Sleep(commitPause)

		reported, rowsAt := m.Status().Behind, map[int]int{}
		for row := range m.All() {
			if row.ID != "a" && row.Data.Count > 0 {
				rowsAt[row.Data.Count]++
				shown = max(shown, row.Data.Count)
			}
		}
		for count, rows := range rowsAt {
			if rows != rowsInCommit {
				w.t.Fatalf("the mirror shows %d rows of commit %d", rows, count)
			}
		}
		delay := time.Duration(n-shown) * commitPause
		// The database's lag, and commits that put no row on the mirror's shelf, are no delay of the mirror's.
		if reported < delay-300*time.Millisecond || reported > delay+time.Second {
			w.t.Fatalf("after commit %d the mirror is %v behind, and reports %v", n, delay, reported)
		}
		longest = max(longest, delay)
	}
	time.Sleep(time.Second)
	must(0, m.WaitFor(w.ctx, 0))
	if s := m.Status(); s.Behind > time.Second || s.LastError != nil {
		w.t.Errorf("after the writes: %+v", s)
	}
	w.wantEqual(m, where...)
	w.t.Logf("at most %v behind, and at commit %d of %d", longest, shown, busyCommits)
	return longest, shown
}

func production(more ...ablotest.Option) []ablotest.Option {
	return append(more, ablotest.WithConnectedDatabase(100*time.Millisecond), ablotest.WithRateLimit(600, 12*time.Second))
}

func TestFollows5000ChangesASecond(t *testing.T) {
	for name, c := range map[string]struct {
		entries ablotest.Option
		where   []ablo.Clause
	}{
		"whole rows":           {entries: ablotest.WithSeed(1)},
		"partial entries":      {entries: ablotest.WithPartialLogEntries()},
		"rows enter and leave": {entries: ablotest.WithSeed(1), where: []ablo.Clause{ablo.Eq("shelf", "top")}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w world) {
				if longest, _ := w.busy(c.where...); longest > time.Second {
					w.t.Errorf("it was %v behind", longest)
				}
			}, production(c.entries, ablotest.WithMaxLogPage(500))...)
		})
	}
}

func TestMovesOnAndSaysHowFarBehindWhenPagesAreTooSmall(t *testing.T) {
	inWorld(t, func(w world) {
		if longest, shown := w.busy(); longest < 2*time.Second || shown < busyCommits/4 {
			w.t.Errorf("it was at most %v behind, and reached commit %d", longest, shown)
		}
	}, production(ablotest.WithMaxLogPage(100))...)
}

// smallPages is a server that refuses a limit above 100 for the log, where the simulator would clamp it.
type smallPages struct {
	http.RoundTripper
	refused int
}

func (s *smallPages) RoundTrip(r *http.Request) (*http.Response, error) {
	if query := r.URL.Query(); query.Has("after") && len(query.Get("limit")) > len("100") {
		s.refused++
		query.Set("limit", "0") // the simulator refuses this one
		r = r.Clone(r.Context())
		r.URL.RawQuery = query.Encode()
	}
	return s.RoundTripper.RoundTrip(r)
}

func TestCopesWithAServerThatRefusesLargePages(t *testing.T) {
	inWorld(t, func(w world) {
		server := &smallPages{RoundTripper: w.link}
		m := must(mirror.Start(w.ctx, ablo.NewModel[item](w.sim.Client(ablo.WithHTTPClient(&http.Client{Transport: server})), "items")))
		var ops []ablo.Op
		for i := range 450 {
			ops = append(ops, w.near.CreateOp(item{ID: fmt.Sprint("r", i)}))
		}
		must(w.near.Client().Commit(w.ctx, ops))
		must(0, m.WaitFor(w.ctx, 0))
		if m.Len() != 451 || server.refused != 1 {
			w.t.Errorf("%d rows after %d refusals", m.Len(), server.refused)
		}
	}, production()...)
}
