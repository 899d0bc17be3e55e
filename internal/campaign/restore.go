package campaign

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// watchRestore restores a server under a watch and writes on. The watch must end with
// ErrLogRestored if a change that it delivered was undone, and otherwise deliver the new log.
// Half of the watches stop at the restore and go on from their saved cursor.
// The server is its own, since a restore would undo the other operations' writes.
func (w *worker) watchRestore(path string) {
	o := w.begin(path)
	o.audit = func() {}
	sim := ablotest.New(ablotest.WithSeed(w.seed))
	var log []string // the ids written, by position; empty for another model's
	write := func(era string, n int) {
		for i := range n {
			model, id := rowModel, fmt.Sprint(era, i)
			log = append(log, id)
			if i < n-1 && o.luck.percent(40) {
				model, log[len(log)-1] = "others", ""
			}
			sim.Seed(model, map[string]any{"id": id})
		}
	}
	watched := func() []string {
		return slices.DeleteFunc(slices.Clone(log), func(id string) bool { return id == "" })
	}
	write("old", 1+o.luck.below(12))
	chance := float64(w.faultRate) / 200
	sim.Inject(ablotest.Fault{Chance: chance, LoseReply: true}, ablotest.Fault{Chance: chance, Status: http.StatusServiceUnavailable})

	ctx, cancel := context.WithTimeout(context.Background(), w.ticks(100*callTimeout))
	defer cancel()
	var got []string
	restoreAfter, undone := 1+o.luck.below(len(watched())), false
	model := ablo.NewModel[record](sim.Client(ablo.WithRetry(w.retry)), rowModel)
	restarts := o.luck.percent(50)
	events := func(yield func(ablo.Event[record], error) bool) {
		var saved string
		for event, err := range model.Watch(ctx, ablo.FromBeginning()) {
			if !yield(event, err) {
				return
			}
			if restarts && len(got) == restoreAfter {
				saved = event.Cursor
				break
			}
		}
		model.Watch(ctx, ablo.AfterCursor(saved))(yield)
	}
	for event, err := range events {
		if err != nil {
			if !undone || !errors.Is(err, ablo.ErrLogRestored) {
				o.failf("misreported restore (%v)", err)
			}
			return
		}
		got = append(got, event.RowID)
		if len(got) == restoreAfter {
			kept := o.luck.below(len(log) + 1)
			undone = kept < len(log) // the page in hand reaches to the old end
			if restarts {
				undone = int64(kept) < event.Position
			}
			sim.Restore(int64(kept))
			log = log[:kept]
			write("new", 1+o.luck.below(20))
		}
		if event.RowID == log[len(log)-1] && len(got) > restoreAfter {
			break
		}
	}
	if !slices.Equal(got, watched()) {
		o.failf("lost change (got %v of %v with no error)", got, watched())
	}
}
