package ablo_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// Typed fields need no generator. With them, the compiler checks each name and value.
func ExampleFieldOf() {
	status := ablo.FieldOf(func(t *Todo) *string { return &t.Status })
	count := ablo.ScalarFieldOf(func(t *Todo) *int { return &t.Count })

	ctx := context.Background()
	sim := ablotest.New(ablotest.WithConnectedDatabase(10 * time.Millisecond))
	sim.Seed("todos", Todo{ID: "t1", Status: "open"}, Todo{ID: "t2", Status: "open"})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	if _, err := todos.Update(ctx, "t2", todos.Patch(status.Set("done"), count.Set(3))); err != nil {
		log.Fatal(err)
	}
	for row, err := range todos.All(ctx, ablo.Query{Where: []ablo.Clause{status.Eq("done")}}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%+v\n", row.Data)
	}
	// Output: {ID:t2 Status:done Count:3}
}
