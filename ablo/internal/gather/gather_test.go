package gather_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/internal/gather"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const linger, latency = time.Millisecond, time.Second

// rig answers each number with its negative, in batches of up to three.
type rig struct {
	batches gather.Batches[int, int]
	route   gather.Route[int, int]
	callers sync.WaitGroup

	mu   sync.Mutex
	sent [][]int
}

type result struct {
	answer *int
	err    error
}

func run(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		var config pipeline.Config
		if err := config.SetAPIKey(ablotest.APIKey); err != nil {
			t.Fatal(err)
		}
		pipe, err := pipeline.New(&pipeline.Service{DefaultURL: "https://ablo.invalid"}, config)
		if err != nil {
			t.Fatal(err)
		}
		r := new(rig)
		r.route = gather.Route[int, int]{Pipe: pipe, Size: 3, Linger: linger, Send: r.send}
		test(t, r)
	})
}

func (r *rig) send(ctx context.Context, queries []int) (answers []*int, err error) {
	r.mu.Lock()
	r.sent = append(r.sent, queries)
	r.mu.Unlock()
	if err := pipeline.Sleep(ctx, latency); err != nil {
		return nil, err
	}
	for _, query := range queries {
		answers = append(answers, new(-query))
	}
	return answers, nil
}

// ask starts one caller for each query, in order. The results are ready after r.callers.Wait.
func (r *rig) ask(ctx context.Context, queries ...int) []result {
	results := make([]result, len(queries))
	for i, query := range queries {
		r.callers.Go(func() { results[i].answer, results[i].err = r.batches.Ask(ctx, r.route, query) })
		synctest.Wait()
	}
	return results
}

func (r *rig) wantSent(t *testing.T, want ...[]int) {
	t.Helper()
	r.callers.Wait()
	if !slices.EqualFunc(r.sent, want, slices.Equal) {
		t.Errorf("sent %v, want %v", r.sent, want)
	}
}

func TestCallersShareBatchesAndGetTheirOwnAnswers(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		results := r.ask(t.Context(), 0, 1, 2, 3, 4)
		r.wantSent(t, []int{0, 1, 2}, []int{3, 4})
		for query, got := range results {
			if got.answer == nil || *got.answer != -query {
				t.Errorf("query %d got %+v", query, got)
			}
		}
	})
}

func TestALoneCallerSendsItsOwnRequest(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		results := r.ask(t.Context(), 1)
		r.wantSent(t)
		if results[0] != (result{}) {
			t.Errorf("got %+v, want neither an answer nor an error", results[0])
		}
	})
}

func TestNobodyJoinsARequestInFlight(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.ask(t.Context(), 1, 2)
		time.Sleep(latency / 2)
		r.ask(t.Context(), 3, 4)
		r.wantSent(t, []int{1, 2}, []int{3, 4})
	})
}

func TestARequestOutlivesItsFirstCaller(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), latency/2)
		defer cancel()
		first, second := r.ask(ctx, 1), r.ask(t.Context(), 2)
		r.callers.Wait()
		if !errors.Is(first[0].err, context.DeadlineExceeded) || second[0].answer == nil {
			t.Errorf("got %+v and %+v, want a timeout and an answer", first, second)
		}
	})
}

func TestAFailedSend(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		send func() error
		want result
	}{
		"an error reaches every caller":         {func() error { return broken }, result{err: broken}},
		"after a panic each caller sends alone": {func() error { panic(broken) }, result{}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, r *rig) {
				r.route.Send = func(context.Context, []int) ([]*int, error) { return nil, c.send() }
				results := r.ask(t.Context(), 1, 2)
				r.callers.Wait()
				if !slices.Equal(results, []result{c.want, c.want}) {
					t.Errorf("got %+v, want %+v twice", results, c.want)
				}
			})
		})
	}
}
