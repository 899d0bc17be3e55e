// Feed keeps three local copies of a model current, one through each of Ablo's
// feeds, on a simulator that loses requests, pushes and sockets. It checks
// that each copy ends up equal to the server's rows.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
	"github.com/surewrite/surewrite/ablo/webhook"
)

const writes = 300

// Task is a row of the model "tasks".
type Task struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Count int    `json:"count"`
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	err := run(ctx)
	if cancel(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	sim := ablotest.New(ablotest.WithLogGaps())
	live := stream.New(sim)
	client := live.Client(ablo.WithRetry(ablo.RetryPolicy{MinWait: time.Millisecond}))
	tasks := ablo.NewModel[Task](client, "tasks")
	polled, streamed, posted := newReplica(), newReplica(), newReplica()

	endpoint, err := client.Webhooks.Create(ctx, ablo.NewWebhookEndpoint{URL: "https://example.com/ablo"})
	if err != nil {
		return err
	}
	receiver, err := webhook.NewHandler([]string{endpoint.Secret.Reveal()}, webhook.Each(
		webhook.On(tasks, func(_ context.Context, event ablo.Event[Task]) error { return posted.apply(event) })))
	if err != nil {
		return err
	}

	sim.Inject(ablotest.Fault{Chance: 0.1, LoseRequest: true}, ablotest.Fault{Chance: 0.1, LoseReply: true})
	live.LosePushes(0.5)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return follow(tasks.Watch(ctx, ablo.FromBeginning()), polled) })
	group.Go(func() error { return follow(realtime.Watch(ctx, tasks, ablo.FromBeginning()), streamed) })
	group.Go(func() error { return write(ctx, tasks, sim, live, receiver) })
	if err := group.Wait(); err != nil {
		return err
	}
	rows := sim.Rows("tasks")
	return errors.Join(polled.check("Watch", rows), streamed.check("stream", rows), posted.check("webhooks", rows))
}

// lastID names the row whose creation tells the feeds that the run is over.
const lastID = "last"

func follow(events iter.Seq2[ablo.Event[Task], error], into *replica) error {
	for event, err := range events {
		if err == nil {
			err = into.apply(event)
		}
		if err != nil || event.RowID == lastID {
			return err
		}
	}
	return errors.New("the feed ended early")
}

// write changes rows at random, drops the socket now and then, and plays Ablo's webhook sender.
func write(ctx context.Context, tasks *ablo.Model[Task], sim *ablotest.Server, live *stream.Server, receiver http.Handler) error {
	exists := map[string]bool{}
	for i := range writes {
		var err error
		switch id := fmt.Sprint("task-", rand.N(20)); {
		case !exists[id]:
			_, err = tasks.Create(ctx, Task{ID: id, Title: fmt.Sprint("made by write ", i)})
			exists[id] = true
		case rand.N(5) == 0:
			_, err = tasks.Delete(ctx, id)
			exists[id] = false
		default:
			_, err = tasks.Update(ctx, id, ablo.Fields{"count": i})
		}
		if err != nil {
			return err
		}
		if i%100 == 50 {
			live.DropSockets()
			// This delivery's answer is lost on purpose, so its events come again.
			_, _ = sim.DeliverWebhooks(ctx, receiver, ablotest.LosingReplies())
		}
	}
	if _, err := tasks.Create(ctx, Task{ID: lastID}); err != nil {
		return err
	}
	_, err := sim.DeliverWebhooks(ctx, receiver, ablotest.InBatchesOf(7), ablotest.Shuffled(), ablotest.Duplicated())
	return err
}
