package campaign

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
	pool "github.com/surewrite/surewrite/ablo/worker"
)

var restoreSeeds = flag.Uint64("restore-seeds", 40, "how many seeds TestRandomRestores plays")

// TestRandomRestores restores the server at random moments while mirrors and a pool list and follow.
// Once all is quiet, each mirror must equal the server, and the pool must have finished every task.
func TestRandomRestores(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*restoreSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { playRestores(t, seed) })
		})
	}
}

// restoredServer is a simulator behind a slow network, with the story of what happened to it.
type restoredServer struct {
	*ablotest.Server
	*testing.T
	luck  *dice
	began time.Time

	mu    sync.Mutex
	story strings.Builder
}

func (s *restoredServer) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(&s.story, "\n%v %s", time.Since(s.began), fmt.Sprintf(format, args...))
}

// idle waits for an odd number of microseconds, so that a change that is made again has a time of its own.
func (s *restoredServer) idle(most time.Duration) {
	time.Sleep(time.Duration(1+s.luck.below(int(most.Microseconds()))) * time.Microsecond)
}

// slowLink is one client's way to the server.
type slowLink struct {
	*restoredServer
	client string
}

func (l slowLink) RoundTrip(r *http.Request) (*http.Response, error) {
	l.idle(60 * time.Millisecond)
	if time.Since(l.began) < 8*time.Second {
		l.note("%s: %s %s, with the log at %d", l.client, r.Method, r.URL.RequestURI(), l.head())
	}
	defer l.idle(60 * time.Millisecond)
	return l.Server.RoundTrip(r)
}

func (s *restoredServer) tasksOf(client string) *ablo.Model[task] {
	return ablo.NewModel[task](s.Client(ablo.WithHTTPClient(&http.Client{Transport: slowLink{s, client}})), taskModel)
}

func (s *restoredServer) head() int64 {
	for _, change := range s.LastChanges(1) {
		return change.Position
	}
	return 0
}

// write makes one change. An update has no field but the status, so a mirror may have to read the row.
func (s *restoredServer) write(ctx context.Context, tasks *ablo.Model[task]) {
	id, status := fmt.Sprint("t", s.luck.below(6)), pick(s.luck, todo, done)
	var err error
	switch _, exists := s.Row(taskModel, id); {
	case s.luck.percent(30):
		id, status = "a row of another model", "written"
		s.Seed("others", map[string]any{})
	case !exists:
		_, err = tasks.Create(ctx, task{ID: id, Status: status})
	case s.luck.percent(20):
		status = "deleted"
		_, err = tasks.Delete(ctx, id)
	default:
		_, err = tasks.Update(ctx, id, ablo.Fields{"status": status})
	}
	s.note("%s is %s, with the log at %d (%v)", id, status, s.head(), err) // a claim or a restore may refuse it
}

func playRestores(t *testing.T, seed uint64) {
	t.Helper()
	opts := []ablotest.Option{ablotest.WithSeed(seed)}
	if seed&1 != 0 {
		opts = append(opts, ablotest.WithConnectedDatabase(100*time.Millisecond))
	}
	if seed&2 != 0 {
		opts = append(opts, ablotest.WithPartialLogEntries())
	}
	s := &restoredServer{Server: ablotest.New(opts...), T: t, luck: newDice(seed, 0), began: time.Now()}
	ctx, stop := context.WithCancel(t.Context())
	author := ablo.NewModel[task](s.Client(), taskModel)
	for range s.luck.below(10) {
		s.write(ctx, author)
	}

	var upheaval, followers sync.WaitGroup
	quiet := make(chan struct{})
	shared := mirror.From(mirror.Shared(mirror.Log(s.tasksOf("shared reader").Client())))
	followers.Go(func() { s.follow(ctx, quiet, "whole mirror", "") })
	followers.Go(func() { s.follow(ctx, quiet, "narrow mirror", done) })
	followers.Go(func() { s.follow(ctx, quiet, "shared whole mirror", "", shared) })
	followers.Go(func() { s.follow(ctx, quiet, "shared narrow mirror", done, shared) })
	var pools sync.WaitGroup
	pools.Go(func() { s.work(ctx) })
	upheaval.Go(func() {
		for range s.luck.below(20) {
			s.idle(300 * time.Millisecond)
			s.write(ctx, author)
		}
	})
	upheaval.Go(func() {
		for range 1 + s.luck.below(3) {
			s.idle(1500 * time.Millisecond)
			kept := max(0, s.head()-int64(1+s.luck.below(4)))
			s.note("RESTORE from %d to %d", s.head(), kept)
			s.Restore(kept)
		}
	})
	upheaval.Wait()
	time.Sleep(45 * time.Second)
	for id, row := range s.stored().with(todo) {
		t.Errorf("the pool left %s behind: %+v", id, row)
	}
	close(quiet)
	followers.Wait()
	stop()
	pools.Wait()
	time.Sleep(time.Minute) // requests that are under way end
	if t.Failed() {
		t.Log(s.story.String(), "\n", s.LastChanges(100))
	}
}

func (s *restoredServer) stored() taskTable {
	tasks := taskTable{}
	for _, row := range s.Rows(taskModel) {
		id := fmt.Sprint(row["id"])
		tasks[id] = task{ID: id, Status: fmt.Sprint(row["status"]), Result: fmt.Sprint(row["result"])}
	}
	return tasks
}

func (s *restoredServer) work(ctx context.Context) {
	s.idle(time.Second)
	config := pool.Config{
		Query: ablo.Query{Where: []ablo.Clause{ablo.Eq("status", todo)}, PageSize: pick(s.luck, 1, 100)},
		TTL:   6 * time.Second, Concurrency: 2, Logger: slog.New(slog.DiscardHandler),
	}
	err := pool.Run(ctx, s.tasksOf("pool"), config, func(ctx context.Context, claim *ablo.Claim[task]) error {
		_, err := claim.Update(ctx, ablo.Fields{"status": done, "result": time.Since(s.began).String()})
		return err
	})
	if err != nil {
		s.Errorf("the pool stopped by itself: %v", err)
	}
}

func (s *restoredServer) follow(ctx context.Context, quiet <-chan struct{}, name, status string, opts ...mirror.Option) {
	s.idle(time.Second)
	if status != "" {
		opts = append(opts, mirror.Where(ablo.Eq("status", status)))
	}
	m, err := mirror.Start(ctx, s.tasksOf(name), opts...)
	if err != nil {
		s.Errorf("the %s never started: %v", name, err)
		return
	}
	<-quiet
	if got, want := snapshot(m), s.stored().with(status); !maps.Equal(got, want) {
		s.Errorf("the %s has %v, not %v (%+v)", name, got, want, m.Status())
	}
}
