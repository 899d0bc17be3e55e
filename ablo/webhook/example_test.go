package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/webhook"
)

type Task struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Count  int    `json:"count"`
}

// A change that is delivered twice is counted once.
func Example_redelivery() {
	ctx, sim := context.Background(), ablotest.New()
	sim.Seed("totals", Task{ID: "all"})
	client := sim.Client()
	tasks, totals := ablo.NewModel[Task](client, "tasks"), ablo.NewModel[Task](client, "totals")

	endpoint, err := client.Webhooks.Create(ctx, ablo.NewWebhookEndpoint{URL: "https://app.example/ablo", Models: []string{"tasks"}})
	if err != nil {
		log.Fatal(err)
	}
	count := func(ctx context.Context, event ablo.Event[Task]) error {
		fmt.Println(event.Op, event.RowID)
		key := ablo.IdempotencyKey(webhook.Key(event.Change, "count"))
		_, err := totals.Modify(ctx, "all", func(total *Task) error { total.Count++; return nil }, key)
		if errors.Is(err, ablo.ErrAlreadyApplied) {
			return nil
		}
		return err
	}
	handler, err := webhook.NewHandler([]string{endpoint.Secret.Reveal()}, webhook.Each(webhook.On(tasks, count)))
	if err != nil {
		log.Fatal(err)
	}

	sim.Seed("tasks", Task{ID: "t1"})
	if _, err := sim.DeliverWebhooks(ctx, handler, ablotest.Duplicated()); err != nil {
		log.Fatal(err)
	}
	total, _ := sim.Row("totals", "all")
	fmt.Println("count:", total["count"])
	// Output:
	// create t1
	// create t1
	// count: 1
}

func ExampleVerify() {
	const secret = "whsec_bWFkZSB1cA=="
	body := []byte(`{"data":[{"id":"7","type":"task.deleted","model":"Task","objectId":"t1","syncId":7,"data":null}]}`)
	header, err := webhook.Sign(secret, "msg_1", time.Now(), body)
	if err != nil {
		log.Fatal(err)
	}

	changes, err := webhook.Verify(header, body, secret)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(changes[0].Position, changes[0].Op, changes[0].RowID)
	// Output: 7 delete t1
}
