package ablotest_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
)

func TestSparseFiltersOnALargeTable(t *testing.T) {
	const size = 600
	id := func(i int) string { return fmt.Sprintf("r%03d", i) }
	w := start(t)
	for i := range size {
		w.Seed("notes", object{"id": id(i), "n": i % 100, "kind": "a", "rank": i * 7 % size})
	}
	for filter, matches := range map[string]func(n int) bool{
		"n=97":                                  func(n int) bool { return n == 97 },
		where(`["kind","a"],["n",97]`):          func(n int) bool { return n == 97 },
		where(`["n","IN",[3,98,"x"]]`):          func(n int) bool { return n == 3 || n == 98 },
		where(`["n",">",95],["n","<=",97]`):     func(n int) bool { return n == 96 || n == 97 },
		where(`["n","NOT IN",[3]],["n","<",5]`): func(n int) bool { return n < 5 && n != 3 },
	} {
		for order, key := range map[string]func(i int) int{
			"order=asc":     func(i int) int { return i },
			"order=desc":    func(i int) int { return -i },
			"order_by=rank": func(i int) int { return i * 7 % size },
		} {
			var rows []int
			for i := range size {
				if matches(i % 100) {
					rows = append(rows, i)
				}
			}
			slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
			cursor := ""
			for i, row := range rows {
				page := w.get("/models/notes?limit=1&"+filter+"&"+order+"&cursor="+cursor).
					has(200, "data.0.id="+id(row), fmt.Sprint("has_more=", i < len(rows)-1))
				cursor = fmt.Sprint(page.at("next_cursor"))
			}
		}
	}
}
