package main

import (
	"fmt"
	"maps"
	"sync"

	"github.com/surewrite/surewrite/ablo"
)

// replica is a local copy of the tasks. The same code serves every feed.
type replica struct {
	mu                sync.Mutex
	rows              map[string]Task
	position          int64
	applied, repeated int
}

func newReplica() *replica { return &replica{rows: map[string]Task{}} }

func (r *replica) apply(event ablo.Event[Task]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event.Position <= r.position { // webhooks come at least once
		r.repeated++
		return nil
	}
	row := r.rows[event.RowID]
	if err := event.Merge(&row); err != nil {
		return err
	}
	if r.rows[event.RowID] = row; event.Op == ablo.ChangeDelete {
		delete(r.rows, event.RowID)
	}
	r.position, r.applied = event.Position, r.applied+1
	return nil
}

func (r *replica) check(feed string, stored []map[string]any) error {
	want := map[string]Task{}
	for _, row := range stored {
		task := Task{ID: row["id"].(string), Title: row["title"].(string), Count: int(row["count"].(float64))}
		want[task.ID] = task
	}
	if !maps.Equal(r.rows, want) || r.applied != writes+1 {
		return fmt.Errorf("%s: after %d changes the copy is %v, and the server has %v", feed, r.applied, r.rows, want)
	}
	fmt.Printf("ok: %-8s %d changes and %d repeats; the copy's %d rows equal the server's\n", feed, r.applied, r.repeated, len(r.rows))
	return nil
}
