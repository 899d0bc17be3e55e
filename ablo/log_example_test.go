package ablo_test

import (
	"context"
	"fmt"
	"log"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// Read a row, then keep the copy up to date from the log.
func ExampleModel_Watch() {
	ctx := context.Background()
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1", Status: "open", Count: 3})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	page, err := todos.List(ctx, ablo.Query{})
	if err != nil {
		log.Fatal(err)
	}
	todo := page.Rows[0].Data
	if _, err := todos.Update(ctx, "t1", ablo.Fields{"status": "done"}); err != nil {
		log.Fatal(err)
	}
	for event, err := range todos.Watch(ctx, ablo.AfterPosition(page.Stamp)) {
		if err != nil {
			log.Fatal(err)
		}
		if err := event.Merge(&todo); err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.Op, todo) // save event.Cursor to resume with ablo.AfterCursor
		if todo.Status == "done" {
			break
		}
	}
	// Output: update {t1 done 3}
}

func ExampleLog_All() {
	ctx := context.Background()
	sim := ablotest.New()
	sim.Seed("notes", ablo.Fields{"id": "n1"})
	sim.Seed("todos", Todo{ID: "t1", Status: "open"})
	client := sim.Client()
	todos := ablo.NewModel[Todo](client, "todos")

	for change, err := range client.Log.All(ctx, ablo.FromBeginning(), ablo.LogFilter{Op: ablo.ChangeCreate}) {
		if err != nil {
			log.Fatal(err)
		}
		event, isTodo, err := todos.Event(ctx, change)
		if err != nil {
			log.Fatal(err)
		}
		if isTodo {
			fmt.Println(event.RowID, event.After.Status)
		}
	}
	// Output: t1 open
}

func ExampleModel_GetMany() {
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1", Status: "open"})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	rows, missing, err := todos.GetMany(context.Background(), []string{"t1", "t2"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows[0].Data.Status, missing)
	// Output: open [t2]
}
