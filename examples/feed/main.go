// Feed keeps two mirrors of a model current, one by polling and one through the
// stream, on a simulator that loses requests, pushes and sockets. It checks
// that each ends up equal to the server's rows.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// Task is a row of the model "tasks".
type Task struct {
	ID    string `json:"id"`
	Count int    `json:"count"`
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	sim := ablotest.New(ablotest.WithConnectedDatabase(5*time.Millisecond), ablotest.WithLogGaps())
	live := stream.New(sim)
	client := live.Client(ablo.WithRetry(ablo.RetryPolicy{MinWait: time.Millisecond}))
	tasks := ablo.NewModel[Task](client, "tasks")
	sim.Inject(ablotest.Fault{Chance: 0.1, LoseRequest: true}, ablotest.Fault{Chance: 0.1, LoseReply: true})
	live.LosePushes(0.5)

	pushed := func(ctx context.Context, after int64) iter.Seq2[ablo.Change, error] {
		return realtime.Changes(ctx, client, ablo.AfterPosition(after))
	}
	polled, err1 := mirror.Start(ctx, tasks)
	streamed, err2 := mirror.Start(ctx, tasks, mirror.From(pushed))
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	want, err := write(ctx, tasks, live)
	if err != nil {
		return err
	}
	return errors.Join(check(ctx, "Watch", polled, want), check(ctx, "stream", streamed, want))
}

// write changes rows at random, drops the socket now and then, and returns the rows that remain.
func write(ctx context.Context, tasks *ablo.Model[Task], live *stream.Server) (rows map[string]Task, err error) {
	rows = map[string]Task{}
	for i := 0; i < 90 && err == nil; i++ {
		id := fmt.Sprint("task-", rand.N(20))
		_, exists := rows[id]
		rows[id] = Task{ID: id, Count: i}
		switch {
		case !exists:
			_, err = tasks.Create(ctx, rows[id])
		case rand.N(5) == 0:
			_, err = tasks.Delete(ctx, id)
			delete(rows, id)
		default:
			_, err = tasks.Update(ctx, id, ablo.Fields{"count": i})
		}
		if i%30 == 15 {
			live.DropSockets()
		}
	}
	return rows, err
}

func check(ctx context.Context, feed string, view *mirror.Mirror[Task], want map[string]Task) error {
	if err := view.WaitFor(ctx, 0); err != nil { // 0 waits for every change so far
		return err
	}
	for id, task := range want {
		if row, _ := view.Get(id); row.Data != task || view.Len() != len(want) {
			return fmt.Errorf("%s: %d rows with %v, want %d with %v", feed, view.Len(), row.Data, len(want), task)
		}
	}
	fmt.Printf("ok: %-6s the mirror's %d rows equal the server's\n", feed, view.Len())
	return nil
}
