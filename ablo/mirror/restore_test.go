package mirror_test

import (
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/ablo/mirror"
)

func TestARestoreDuringAListing(t *testing.T) {
	// The row "undone" is written after page writeAfter, or before the listing. It sorts last, so the second page has it.
	for _, c := range []struct{ writeAfter, restoreAfter int }{{0, 1}, {0, 2}, {1, 2}} {
		inWorld(t, func(w world) {
			for i := range 1100 {
				w.sim.Seed("items", item{ID: fmt.Sprint("b", i)})
			}
			const backup = 1101
			pages := 0
			act := func() {
				if pages == c.writeAfter {
					w.sim.Seed("items", item{ID: "undone"})
				}
				if pages == c.restoreAfter {
					w.sim.Restore(backup)
					w.sim.Seed("items", item{ID: "a1"}, item{ID: "a2"}, item{ID: "a3"})
				}
				pages++
			}
			act()
			m := w.start(mirror.OnProgress(func(int) { act() }))
			_, undone := m.Get("undone")
			if undone || m.Len() != backup+3 {
				t.Errorf("%+v: %d rows, and the undone one is there: %t", c, m.Len(), undone)
			}
		})
	}
}
