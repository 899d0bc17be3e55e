package worker_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

func TestAttemptsAndOrderAreReadFromNumericColumns(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConnectedDatabase(0), ablotest.WithSchema(ablotest.Model{Key: "tasks", Fields: map[string]ablotest.Field{
			"status": {Type: "string"}, "priority": {Type: "number"}, "attempts": {Type: "number", Optional: true},
			"nextTry": {Type: "date", Optional: true}, "lastError": {Type: "string", Optional: true},
		}}))
		sim.Seed("tasks", ablo.Fields{"id": "first", "status": "todo", "priority": 1, "attempts": 1})
		query := open
		query.OrderBy = "priority"
		var order []int
		config := worker.Config{Query: query, Fields: kept, MaxAttempts: 2, Concurrency: 1}
		stop := start(t, &fault.Link{Server: sim}, config, func(ctx context.Context, c *claim) error {
			order = append(order, c.Row().Data.Priority)
			if c.Row().ID != "first" {
				return finish(ctx, c)
			}
			time.Sleep(time.Minute)
			return errors.New("broken")
		})
		time.Sleep(time.Second)
		for _, priority := range []int{10, 9, 100} {
			if _, err := tasksOver(&fault.Link{Server: sim}).Create(t.Context(), task{Status: "todo", Priority: priority}); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(10 * time.Minute)
		stop()
		if got := fmt.Sprint(order, field(sim, "first", "attempts")); got != "[1 9 10 100] 3" {
			t.Errorf("the order and the attempts are %s", got)
		}
	})
}
