package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

type Todo struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Count  int    `json:"count"`
}

func Example() {
	ctx := context.Background()
	client := ablotest.New().Client() // in production: ablo.NewClient()
	todos := ablo.NewModel[Todo](client, "todos")

	receipt, err := todos.Create(ctx, Todo{Status: "open"})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := todos.Update(ctx, receipt.RowID, ablo.Fields{"status": "done"}); err != nil {
		log.Fatal(err)
	}
	row, err := todos.Get(ctx, receipt.RowID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(row.Data.Status)
	// Output: done
}

// To test against exact replies, give the client an httpmock transport.
// httpmock.Activate works too, for a client without WithHTTPClient.
func Example_httpmock() {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder(http.MethodGet, "https://ablo.test/api/v1/models/todos/t1",
		httpmock.NewStringResponder(http.StatusServiceUnavailable, "try later").Then(
			httpmock.NewStringResponder(http.StatusOK, `{"data":{"id":"t1","status":"open"},"stamp":7}`)))

	client, err := ablo.NewClient(
		ablo.WithAPIKey("sk_test"),
		ablo.WithBaseURL("https://ablo.test"),
		ablo.WithHTTPClient(&http.Client{Transport: mock}),
	)
	if err != nil {
		log.Fatal(err)
	}
	row, err := ablo.NewModel[Todo](client, "todos").Get(context.Background(), "t1")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(row.Data.Status, "at stamp", row.Stamp, "after", mock.GetTotalCallCount(), "requests")
	// Output: open at stamp 7 after 2 requests
}

func ExampleModel_All() {
	sim := ablotest.New()
	sim.Seed("todos", []Todo{{"t1", "open", 3}, {"t2", "done", 5}, {"t3", "open", 8}})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	query := ablo.Query{Where: []ablo.Clause{ablo.Eq("status", "open")}, OrderBy: "count", Desc: true}
	for row, err := range todos.All(context.Background(), query) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.ID, row.Data.Count)
	}
	// Output:
	// t3 8
	// t1 3
}

// A job that is delivered twice applies once.
func ExampleModel_Modify() {
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1"})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	for range 2 {
		_, err := todos.Modify(context.Background(), "t1",
			func(t *Todo) error { t.Count++; return nil },
			ablo.IdempotencyKey(ablo.Key("order", "42", "count")))
		switch {
		case err == nil:
			fmt.Println("applied")
		case errors.Is(err, ablo.ErrAlreadyApplied):
			fmt.Println("already applied")
		default:
			log.Fatal(err)
		}
	}
	stored, _ := sim.Row("todos", "t1")
	fmt.Println("count:", stored["count"])
	// Output:
	// applied
	// already applied
	// count: 1
}

func ExampleReadAt() {
	ctx := context.Background()
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1", Status: "open"})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	row, err := todos.Get(ctx, "t1")
	if err != nil {
		log.Fatal(err)
	}
	sim.Seed("todos", Todo{ID: "t1", Status: "dropped"}) // someone else writes

	_, err = todos.Update(ctx, "t1", ablo.Fields{"status": "done"}, ablo.ReadAt(row.Stamp))
	fmt.Println("stale:", errors.Is(err, ablo.ErrStale))
	if refusal, ok := errors.AsType[*ablo.Error](err); ok {
		fmt.Println(refusal.Status, refusal.Code, refusal.Conflicts[0].ID)
	}
	// Output:
	// stale: true
	// 409 stale_context t1
}

// When the retries run out with no answer, the same call under the same key settles it.
func ExampleResume() {
	ctx := context.Background()
	sim := ablotest.New()
	sim.Inject(ablotest.Fault{LoseReply: true, Times: 1})
	todos := ablo.NewModel[Todo](sim.Client(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1})), "todos")

	todo := Todo{Status: "open"}
	_, err := todos.Create(ctx, todo)
	if unknown, ok := errors.AsType[*ablo.UnknownOutcomeError](err); ok {
		fmt.Println("unknown: resuming")
		_, err = todos.Create(ctx, todo, ablo.Resume(unknown))
	}
	fmt.Println("error:", err, "rows:", len(sim.Rows("todos")))
	// Output:
	// unknown: resuming
	// error: <nil> rows: 1
}

func ExampleCapture() {
	todos := ablo.NewModel[Todo](ablotest.New(ablotest.WithQuota(1000)).Client(), "todos")

	var response ablo.Response
	if _, err := todos.Create(context.Background(), Todo{Status: "open"}, ablo.Capture(&response)); err != nil {
		log.Fatal(err)
	}
	if usage, ok := response.Usage(); ok {
		fmt.Println(usage.Remaining, "of", usage.Limit, "operations left")
	}
	// Output: 999 of 1000 operations left
}

func ExampleKey() {
	fmt.Println(ablo.Key("order", "42", "refund"))
	fmt.Println(ablo.Key("order:42", "refund"))
	// Output:
	// order:42:refund
	// order%3A42:refund
}
