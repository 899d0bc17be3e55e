// Quickstart writes rows through a network that loses replies, and checks that
// no write was lost or doubled. It runs on the simulator and needs no account.
//
// With -live it uses the hosted API and ABLO_API_KEY. That needs a model
// "tasks" with the fields of Task. It deletes the rows that it creates.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const workers, increments = 5, 4

// Task is a row of the model "tasks".
type Task struct {
	ID    string `json:"id"`
	Run   string `json:"run"` // tells this run's rows from any others
	Title string `json:"title"`
	Count int    `json:"count"`
}

// Typed fields let the compiler check filters and updates. ablogen can write them from a schema.
var (
	taskRun   = ablo.FieldOf(func(t *Task) *string { return &t.Run })
	taskTitle = ablo.FieldOf(func(t *Task) *string { return &t.Title })
	taskCount = ablo.ScalarFieldOf(func(t *Task) *int { return &t.Count })
)

func main() {
	live := flag.Bool("live", false, "use the hosted API with ABLO_API_KEY, and not the simulator")
	flag.Parse()

	start := onSimulator
	if *live {
		start = onHostedAPI
	}
	if err := start(); err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
	fmt.Println("ok: every write was applied exactly once")
}

func onHostedAPI() error {
	client, err := ablo.NewClient()
	if err != nil {
		return err
	}
	return run(context.Background(), client, os.Stdout)
}

// newSimulator plays production, where Ablo queues each write for your own Postgres and reads lag behind.
func newSimulator() *ablotest.Server {
	return ablotest.New(
		ablotest.WithConnectedDatabase(20*time.Millisecond),
		ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task", Fields: map[string]ablotest.Field{
			"run": {Type: "string"}, "title": {Type: "string"}, "count": {Type: "number"},
		}}),
	)
}

func onSimulator() error {
	sim := newSimulator()
	sim.Inject(ablotest.Fault{LoseReply: true, Chance: 0.2})
	client := sim.Client(ablo.WithRetry(ablo.RetryPolicy{MinWait: time.Millisecond}))
	if err := run(context.Background(), client, os.Stdout); err != nil {
		return err
	}
	lost := 0
	for _, request := range sim.Requests() {
		if request.Fault != nil {
			lost++
		}
	}
	fmt.Printf("the network lost %d of %d replies\n", lost, sim.RequestCount())
	return nil
}

func run(ctx context.Context, client *ablo.Client, out io.Writer) (err error) {
	tasks := ablo.NewModel[Task](client, "tasks")
	thisRun := rand.Text()

	// Create. A lost reply is retried under the same idempotency key.
	var ids []string
	defer func() {
		for _, id := range ids {
			_, failed := tasks.Delete(ctx, id)
			err = errors.Join(err, failed)
		}
	}()
	for _, title := range []string{"Plan", "Build", "Ship"} {
		receipt, err := tasks.Create(ctx, Task{Run: thisRun, Title: title})
		if err != nil {
			return err
		}
		ids = append(ids, receipt.RowID)
	}
	fmt.Fprintf(out, "created %d tasks\n", len(ids))

	before, err := tasks.Get(ctx, ids[0])
	if err != nil {
		return err
	}
	if err := incrementTogether(ctx, tasks, before.ID); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d workers each added %d to one task\n", workers, increments)

	if err := retitleUnderClaim(ctx, tasks, ids[1], out); err != nil {
		return err
	}

	// List. The loop fetches pages as it needs them.
	rows, total := 0, 0
	query := ablo.Query{Where: []ablo.Clause{taskRun.Eq(thisRun)}, OrderBy: taskTitle.Name()}
	for row, err := range tasks.All(ctx, query) {
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %-5s count=%d\n", row.Data.Title, row.Data.Count)
		rows, total = rows+1, total+row.Data.Count
	}
	if rows != len(ids) || total != workers*increments {
		return fmt.Errorf("a write was lost or doubled: %d rows count %d, want %d rows that count %d",
			rows, total, len(ids), workers*increments)
	}

	// Errors. This write depends on a read from before the workers ran.
	_, err = tasks.Update(ctx, before.ID, tasks.Patch(taskCount.Set(0)), ablo.ReadAt(before.Stamp))
	refusal, refused := errors.AsType[*ablo.Error](err)
	if !refused || !errors.Is(err, ablo.ErrStale) {
		return errors.Join(errors.New("a stale write was not refused as stale"), err)
	}
	fmt.Fprintf(out, "a stale write was refused: status=%d code=%s conflicts=%d\n  %v\n",
		refusal.Status, refusal.Code, len(refusal.Conflicts), refusal)

	// Usage. Capture keeps the headers of any call.
	var response ablo.Response
	if _, err := tasks.Get(ctx, before.ID, ablo.Capture(&response)); err != nil {
		return err
	}
	if usage, ok := response.Usage(); ok {
		fmt.Fprintf(out, "usage: %d of %d operations\n", usage.Used, usage.Limit)
	}
	return nil
}

// retitleUnderClaim holds a row, so that nobody else can change it during slow work.
func retitleUnderClaim(ctx context.Context, tasks *ablo.Model[Task], id string, out io.Writer) error {
	claim, err := tasks.Claim(ctx, id)
	if err != nil {
		return err
	}
	defer claim.Release()

	if _, err := tasks.TryClaim(ctx, id); !errors.Is(err, ablo.ErrClaimed) {
		return errors.Join(errors.New("a second claim was not refused as claimed"), err)
	}
	if _, err := claim.Update(claim.Context(), tasks.Patch(taskTitle.Set("Built"))); err != nil {
		return err
	}
	fmt.Fprintf(out, "a claim kept a rival out, and its holder wrote %q\n", claim.Row().Data.Title)
	return nil
}

// incrementTogether has rivals change one row. Modify starts again when it loses a race.
func incrementTogether(ctx context.Context, tasks *ablo.Model[Task], id string) error {
	var group sync.WaitGroup
	failures := make([]error, workers)
	for worker := range workers {
		group.Go(func() {
			for range increments {
				if _, err := tasks.Modify(ctx, id, func(t *Task) error { t.Count++; return nil }); err != nil {
					failures[worker] = err
					return
				}
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
