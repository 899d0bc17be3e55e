package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func ExampleBulkWriter() {
	sim := ablotest.New(ablotest.WithConnectedDatabase(10 * time.Millisecond))
	sim.Seed("todos", Todo{ID: "t2"})
	client := sim.Client()
	todos := ablo.NewModel[Todo](client, "todos")

	w := client.BulkWriter(context.Background())
	var added []*ablo.Pending
	for _, id := range []string{"t1", "t2", "t3"} {
		added = append(added, w.Add(todos.CreateOp(Todo{ID: id, Status: "open"})))
	}
	fmt.Println("all applied:", w.Close() == nil)

	// An operation that is refused does not hold back the others.
	for _, pending := range added {
		switch result, err := pending.Result(); {
		case err == nil:
			fmt.Println(result.RowID, "was created")
		case errors.Is(err, ablo.ErrExists):
			fmt.Println(result.RowID, "already exists")
		default:
			fmt.Println(result.RowID, err)
		}
	}
	// Output:
	// all applied: false
	// t1 was created
	// t2 already exists
	// t3 was created
}
