package example_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"reflect"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablogen/example"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func Example() {
	ctx := context.Background()
	tasks := example.NewTaskModel(ablotest.New().Client())

	for _, task := range []example.Task{
		{Title: "Write", Status: example.TaskStatusDone},
		{Title: "Ship", Status: example.TaskStatusTodo, OwnerID: new("u1")},
	} {
		if _, err := tasks.Create(ctx, task); err != nil {
			log.Fatal(err)
		}
	}

	open := ablo.Query{Where: []ablo.Clause{example.TaskFields.Status.Eq(example.TaskStatusTodo)}}
	for row, err := range tasks.All(ctx, open) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.Data.Title, *row.Data.OwnerID)
	}
	// Output: Ship u1
}

func TestEveryTypeIsStoredReadAndCleared(t *testing.T) {
	sim := ablotest.New(ablotest.WithModel("tasks", "title", "status", "points", "urgent", "ownerId", "dueAt", "details"))
	tasks := example.NewTaskModel(sim.Client())
	task := example.Task{
		ID: "t1", Title: "Ship", Status: example.TaskStatusInProgress, Points: 2.5, Urgent: true, OwnerID: new(""),
		DueAt: new(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)), Details: json.RawMessage(`{"tags":["a"]}`),
	}
	if _, err := tasks.Create(t.Context(), task); err != nil {
		t.Fatal(err)
	}
	if row, err := tasks.Get(t.Context(), "t1"); err != nil || !reflect.DeepEqual(row.Data, task) {
		t.Fatalf("read %+v, %v; want %+v", row.Data, err, task)
	}
	_, err := tasks.Modify(t.Context(), "t1", func(task *example.Task) error {
		*task = example.Task{ID: task.ID, Status: example.TaskStatusDone}
		return nil
	})
	stored, _ := sim.Row("tasks", "t1")
	got, _ := json.Marshal(stored)
	want := `{"details":null,"dueAt":null,"id":"t1","ownerId":null,"points":0,"status":"done","title":"","urgent":false}`
	if err != nil || string(got) != want {
		t.Errorf("stored %s, %v; want %s", got, err, want)
	}
}

func TestUnsetDateIsNotStored(t *testing.T) {
	sim := ablotest.New()
	_, err := example.NewWeatherReportModel(sim.Client()).Create(t.Context(), example.WeatherReport{ID: "w1", City: new(example.WeatherReportCityOslo)})
	if stored, _ := sim.Row("weatherReports", "w1"); err != nil || stored["takenAt"] != nil || stored["city"] != "Oslo" {
		t.Errorf("stored %v, %v", stored, err)
	}
}

func TestClearedJSONReadsAsNil(t *testing.T) {
	tasks := example.NewTaskModel(ablotest.New().Client())
	if _, err := tasks.Create(t.Context(), example.Task{ID: "t1", Details: json.RawMessage(`[1]`)}); err != nil {
		t.Fatal(err)
	}
	if _, err := tasks.Update(t.Context(), "t1", tasks.Patch(example.TaskFields.Details.Clear())); err != nil {
		t.Fatal(err)
	}
	got, getErr := tasks.Get(t.Context(), "t1")
	page, listErr := tasks.List(t.Context(), ablo.Query{})
	modified, modifyErr := tasks.Modify(t.Context(), "t1", func(task *example.Task) error { task.Points++; return nil })
	many, _, manyErr := tasks.GetMany(t.Context(), []string{"t1"})
	if err := errors.Join(getErr, listErr, modifyErr, manyErr); err != nil {
		t.Fatal(err)
	}
	for _, row := range []ablo.Row[example.Task]{got, page.Rows[0], modified, many[0]} {
		if row.Data.Details != nil {
			t.Errorf("read %s, want nil", row.Data.Details)
		}
	}
}

func TestEnumValueFromNewerSchemaReads(t *testing.T) {
	client := ablotest.New().Client()
	if _, err := ablo.NewModel[ablo.Fields](client, "tasks").Create(t.Context(), ablo.Fields{"id": "t1", "status": "paused", "priority": 2}); err != nil {
		t.Fatal(err)
	}
	row, err := example.NewTaskModel(client).Get(t.Context(), "t1")
	if err != nil || row.Data.Status != "paused" || row.Data.Status.Valid() || !row.Data.Priority.Valid() || len(row.Data.Status.Values()) != 3 {
		t.Errorf("read %+v, %v", row.Data, err)
	}
}

func TestNumberStoredAsTextIsNotOrdered(t *testing.T) {
	type account struct {
		Balance int64 `json:"balance,string"`
	}
	balance := ablo.ScalarFieldOf(func(a *account) *int64 { return &a.Balance })
	accounts := ablo.NewModel[account](ablotest.New().Client(), "accounts")
	if _, err := accounts.List(t.Context(), ablo.Query{Where: []ablo.Clause{balance.Gt(9)}}); !errors.Is(err, ablo.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}
