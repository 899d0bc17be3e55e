package realtime_test

import (
	"context"
	"fmt"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func ExampleWatch() {
	type Task struct {
		ID     string `json:"id"`
		Status string `json:"status"`
	}
	ctx := context.Background()
	sim := ablotest.New()
	sim.Seed("tasks", Task{ID: "t1", Status: "todo"})
	tasks := ablo.NewModel[Task](stream.New(sim).Client(), "tasks")

	for event, err := range realtime.Watch(ctx, tasks, ablo.FromBeginning()) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(event.Op, event.RowID, event.After.Status)
		if event.After.Status == "done" {
			break // closes the socket
		}
		if _, err := tasks.Update(ctx, event.RowID, ablo.Fields{"status": "done"}); err != nil {
			fmt.Println(err)
			return
		}
	}
	// Output:
	// create t1 todo
	// update t1 done
}
