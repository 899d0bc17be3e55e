package worker_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/worker"
)

func ExampleRun() {
	type Email struct {
		ID     string `json:"id"`
		Status string `json:"status"`
	}
	sim := ablotest.New(ablotest.WithConnectedDatabase(10 * time.Millisecond))
	sim.Seed("emails", Email{"e1", "sent"}, Email{"e2", "due"})
	emails := ablo.NewModel[Email](sim.Client(), "emails")

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	due := ablo.Query{Where: []ablo.Clause{ablo.Eq("status", "due")}}
	err := worker.Run(ctx, emails, worker.Config{Query: due}, func(ctx context.Context, claim *ablo.Claim[Email]) error {
		defer stop() // a real pool runs until its process is told to end
		fmt.Println("sending", claim.Row().Data.ID)
		// The row is finished once it no longer matches the query.
		_, err := claim.Update(ctx, ablo.Fields{"status": "sent"})
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	stored, _ := sim.Row("emails", "e2")
	fmt.Println("e2 is", stored["status"])
	// Output:
	// sending e2
	// e2 is sent
}
