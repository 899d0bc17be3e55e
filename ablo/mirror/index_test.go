package mirror_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/mirror"
)

func TestIndexAgreesWithTheRows(t *testing.T) {
	keysOf := func(row item) []string {
		if row.Shelf == nil {
			return nil
		}
		return append(row.Tags, *row.Shelf, *row.Shelf)
	}
	onConnected(t, func(w world) {
		m, r := w.start(), rand.New(rand.NewPCG(3, 0))
		index := mirror.NewIndex(m, keysOf)
		for range 100 {
			synctest.Wait()
			want, counts := map[string][]ablo.Row[item]{}, map[string]int{}
			for row := range m.All() {
				for _, key := range slices.Compact(keysOf(row.Data)) {
					want[key] = append(want[key], row)
					counts[key]++
				}
			}
			if got := index.Counts(); !maps.Equal(got, counts) {
				w.t.Fatalf("counted %v, want %v", got, counts)
			}
			for key, rows := range want {
				if got, want := describe(slices.Values(index.Get(key))), describe(slices.Values(rows)); got != want {
					w.t.Fatalf("%s has %s, want %s", key, got, want)
				}
			}
			w.randomCommit(r)
		}
	})
}

func TestARowThatPanicsAnIndexIsReportedUntilItIsMended(t *testing.T) {
	onConnected(t, func(w world) {
		m := w.start()
		index := mirror.NewIndex(m, func(row item) []string { return []string{*row.Shelf} })
		must(w.near.Create(w.ctx, item{ID: "b"}))
		must(0, m.WaitFor(w.ctx, 0))
		if s := m.Status(); s.Misfits["b"] == nil || m.Len() != 2 || len(index.Get("top")) != 1 {
			w.t.Errorf("%d rows, %v, %+v", m.Len(), index.Counts(), s)
		}
		must(w.near.Update(w.ctx, "b", ablo.Fields{"shelf": "top"}))
		must(0, m.WaitFor(w.ctx, 0))
		if s := m.Status(); len(s.Misfits) != 0 || len(index.Get("top")) != 2 {
			w.t.Errorf("once mended: %v, %+v", index.Counts(), s)
		}
	})
}
