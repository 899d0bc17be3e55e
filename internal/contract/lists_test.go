package contract

import (
	"slices"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

var listScenarios = []scenario{
	listing("plain list", ablo.Query{}, "t1", "t2", "t3"),
	listing("sorted pages", ablo.Query{OrderBy: "count", Desc: true, PageSize: 2}, "t3", "t2", "t1"),
	listing("filtered pages", ablo.Query{Where: []ablo.Clause{ablo.Eq("status", "todo")}, PageSize: 1}, "t1", "t2"),
	listing("empty list", ablo.Query{Where: []ablo.Clause{ablo.Eq("count", 9)}}),
}

func listing(name string, query ablo.Query, want ...string) scenario {
	return scenario{
		name:  name,
		shows: []string{"listModelRows 200"},
		run: func(t *testing.T, w *world) {
			var ids []string
			for row, err := range w.tasks.All(w.ctx, query) {
				must(t, err)
				ids = append(ids, row.ID)
			}
			if !slices.Equal(ids, want) {
				t.Errorf("listed %q, want %q", ids, want)
			}
		},
	}
}
