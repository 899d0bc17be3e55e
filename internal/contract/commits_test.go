package contract

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/api"
)

var commitScenarios = []scenario{
	{
		name:  "record of a job delivered twice",
		shows: []string{"updateModelRow 409", "getCommit 200"},
		run: func(t *testing.T, w *world) {
			key := ablo.IdempotencyKey("job")
			must(t, errOf(w.tasks.Modify(w.ctx, "t1", increment, key)))
			mustBe(t, errOf(w.tasks.Modify(w.ctx, "t1", increment, key)), ablo.ErrAlreadyApplied)
		},
	},
	{
		name:  "record of a rejected write",
		shows: []string{"getCommit 200"},
		run: func(t *testing.T, w *world) {
			mustBe(t, errOf(w.tasks.Update(w.ctx, "t1", done, ablo.ReadAt(0), ablo.IdempotencyKey("job"))), ablo.ErrStale)
			wantRecord(t, w, "job", api.CommitStatusRejected)
		},
	},
	{
		name:   "record of a queued write",
		server: []ablotest.Option{ablotest.WithConfirmationLag(time.Second)},
		shows:  []string{"getCommit 200"},
		run: func(t *testing.T, w *world) {
			params := &api.DeleteModelRowParams{IdempotencyKey: new("job")}
			resp, err := w.generated.DeleteModelRow(w.ctx, "tasks", "t1", params, api.ModelWrite{})
			must(t, err)
			decode[api.CommitReceipt](t, resp)
			wantRecord(t, w, "job", api.CommitStatusQueued)
		},
	},
	{
		name:  "list of records",
		shows: []string{"listCommits 200"},
		run: func(t *testing.T, w *world) {
			must(t, errOf(w.tasks.Update(w.ctx, "t1", done)))
			mustBe(t, errOf(w.tasks.Update(w.ctx, "t1", done, ablo.ReadAt(0))), ablo.ErrStale)
			records := 0
			for _, err := range w.client.Commits.All(w.ctx, ablo.CommitQuery{}) {
				must(t, err)
				records++
			}
			if records != 2 {
				t.Errorf("got %d records, want the confirmed and the rejected one", records)
			}
		},
	},
	{
		name:  "no record",
		shows: []string{"getCommit 200"},
		run:   func(t *testing.T, w *world) { wantRecord(t, w, "unused", "") },
	},
	{
		name: "notification of a held write",
		run: func(t *testing.T, w *world) {
			write := api.ModelWrite{Data: json.RawMessage(`{"count":7}`), ReadAt: new(int64(0)), OnStale: api.OnStaleNotify}
			resp, err := w.generated.UpdateModelRow(w.ctx, "tasks", "t1", &api.UpdateModelRowParams{IdempotencyKey: new("job")}, write)
			must(t, err)
			if w.generation == ablotest.Newest {
				if failure := decode[api.ErrorEnvelope](t, resp); len(failure.Conflicts) != 1 {
					t.Errorf("got %+v, want one conflict", failure)
				}
			} else if receipt := decode[api.CommitReceipt](t, resp); len(receipt.Notifications) != 1 {
				t.Errorf("got %+v, want one notification", receipt)
			}
		},
	},
}

func wantRecord(t *testing.T, w *world, key string, want api.CommitStatus) {
	t.Helper()
	resp, err := w.generated.GetCommit(w.ctx, key) //nolint:bodyclose // decode closes it
	must(t, err)
	if got := decode[api.CommitRecord](t, resp).Status; got != want {
		t.Errorf("the record's status is %q, want %q", got, want)
	}
}

// decode reads a reply into its generated type.
func decode[T any](t *testing.T, resp *http.Response) T {
	t.Helper()
	var reply T
	must(t, json.NewDecoder(resp.Body).Decode(&reply))
	must(t, resp.Body.Close())
	return reply
}
