package write_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// onEngine runs test on a connected database with 1 s of lag and the task "a".
func onEngine(t *testing.T, test func(*testing.T, *ablotest.Server, *write.Client)) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second))
		sim.Seed("tasks", map[string]any{"id": "a", "n": 0})
		var config pipeline.Config
		err := errors.Join(config.SetAPIKey(ablotest.APIKey), config.SetBaseURL(ablotest.BaseURL), config.SetHTTPClient(&http.Client{Transport: sim}))
		pipe, failure := pipeline.New(&pipeline.Service{Name: "ablo", MaxKeyLength: 255, KeyWindow: 24 * time.Hour, Policy: write.Policy{}}, config)
		if err != nil || failure != nil {
			t.Fatal(err, failure)
		}
		holder := new(lease.Holders).Of(pipe, mint.Scope{})
		test(t, sim, &write.Client{Pipe: pipe, Names: &read.Names{Pipe: pipe}, KeyMayHoldClaims: new(atomic.Bool), Holder: func() *lease.Holder { return holder }, Turns: sync.OnceValue(func() *turns.Queues { return new(turns.Queues) })})
	})
}

func setN(n string) write.Op {
	return write.Op{Wire: api.CommitOperation{Action: api.CommitActionUpdate, Model: "tasks", ID: "a", Data: json.RawMessage(`{"n":` + n + `}`)}}
}

func TestWriteIsConfirmedOnceThroughALostReply(t *testing.T) {
	onEngine(t, func(t *testing.T, sim *ablotest.Server, c *write.Client) {
		sim.Inject(ablotest.Fault{Route: "PATCH", LoseReply: true, Times: 1})
		receipt, err := c.Row(t.Context(), setN("1"), write.Options{})
		row, _ := read.Reader{Pipe: c.Pipe}.Row(t.Context(), "tasks", "a")
		if err != nil || receipt.Status != api.CommitStatusConfirmed || row.Stamp != receipt.LastSyncID || sim.Applied(receipt.ClientTxID) != 1 {
			t.Errorf("got %+v (%v), and then read stamp %d", receipt, err, row.Stamp)
		}
	})
}

func TestTransactionRunsAgainAfterARival(t *testing.T) {
	onEngine(t, func(t *testing.T, sim *ablotest.Server, c *write.Client) {
		rounds := 0
		work := func(ctx context.Context, tx *write.Tx) error {
			rows := write.TxRows{Tx: tx, Client: c, Model: "tasks"}
			_, err := rows.Read(ctx, "a")
			if rounds++; rounds == 1 {
				sim.Seed("tasks", map[string]any{"id": "a", "n": 5})
			}
			return errors.Join(err, rows.Write(setN("7")))
		}
		keyed := write.Options{Options: pipeline.Options{Key: "k"}}
		if _, err := c.Transact(t.Context(), work, keyed); err != nil || rounds != 2 {
			t.Errorf("%d rounds ended with %v", rounds, err)
		}
		if _, err := c.Transact(t.Context(), work, keyed); !errors.Is(err, refusal.ErrAlreadyApplied) {
			t.Errorf("the second delivery gave %v", err)
		}
	})
}
