package mirror_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
)

func ExampleStart() {
	type Ticket struct {
		ID     string `json:"id"`
		Status string `json:"status"`
	}
	sim := ablotest.New(ablotest.WithConnectedDatabase(10 * time.Millisecond))
	sim.Seed("tickets", Ticket{"t1", "open"}, Ticket{"t2", "open"}, Ticket{"t3", "closed"})
	tickets := ablo.NewModel[Ticket](sim.Client(), "tickets")

	ctx, stop := context.WithCancel(context.Background())
	defer stop() // ends the mirror
	open, err := mirror.Start(ctx, tickets, mirror.Where(ablo.Eq("status", "open")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("open:", open.Len())

	receipt, err := tickets.Update(ctx, "t1", ablo.Fields{"status": "closed"})
	if err != nil {
		log.Fatal(err)
	}
	// The mirror trails the server, so wait for it before you read your own write.
	if err := open.WaitFor(ctx, receipt.LastSyncID); err != nil {
		log.Fatal(err)
	}
	for row := range open.All() {
		fmt.Println("still open:", row.Data.ID)
	}
	// Output:
	// open: 2
	// still open: t2
}
