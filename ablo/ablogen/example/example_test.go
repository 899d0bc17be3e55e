package example_test

import (
	"context"
	"encoding/json"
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

	open := ablo.Query{Where: []ablo.Clause{ablo.Eq(example.TaskFieldStatus, example.TaskStatusTodo)}}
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
