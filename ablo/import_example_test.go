package ablo_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func ExampleModel_Import() {
	ctx := context.Background()
	todos := ablo.NewModel[Todo](ablotest.New().Client(), "todos")

	diskFails := true
	rows := func(yield func(Todo, error) bool) {
		for n := 1; n <= 1200; n++ {
			if diskFails && n == 700 {
				yield(Todo{}, errors.New("the disk failed"))
				return
			}
			if !yield(Todo{Status: "open", Count: n}, nil) {
				return
			}
		}
	}
	_, err := todos.Import(ctx, "backlog", rows)
	fmt.Println(err)

	diskFails = false
	report, err := todos.Import(ctx, "backlog", rows)
	fmt.Println(report.Skipped, "skipped,", report.Written, "written,", err)
	// Output:
	// ablo: import "backlog" stopped with rows in [1-500], out [501-end]: row 700: the disk failed
	// 500 skipped, 700 written, <nil>
}
