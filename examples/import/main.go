// Import loads rows that a program makes, is interrupted halfway, and goes on
// where it stopped. To load a file, use "surewrite import".
//
//	go run ./examples/import
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const total = 20_000

type task struct {
	Title string `json:"title"`
}

// backlog gives the same rows in the same order each time, as Import requires.
func backlog(yield func(task, error) bool) {
	for n := 1; n <= total; n++ {
		if !yield(task{Title: fmt.Sprint("Task ", n)}, nil) {
			return
		}
	}
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	sim := ablotest.New(ablotest.WithConnectedDatabase(5 * time.Millisecond))
	tasks := ablo.NewModel[task](sim.Client(), "tasks")

	firstRun, interrupt := context.WithCancel(ctx)
	defer interrupt()
	_, err := tasks.Import(firstRun, "backlog", backlog, ablo.OnImportProgress(func(p ablo.ImportProgress) {
		if p.Written >= total/2 {
			interrupt()
		}
	}))
	fmt.Println("first run:", err)

	report, err := tasks.Import(ctx, "backlog", backlog)
	if err != nil {
		return err
	}
	if stored := len(sim.Rows("tasks")); stored != total {
		return fmt.Errorf("%d rows are stored, not %d", stored, total)
	}
	fmt.Printf("ok: %d rows written, %d were already in\n", report.Written, report.Skipped)
	return nil
}
