package campaign

import (
	"context"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo"
)

// importRows loads rows numbered from 1 into a model of their own. One input in twenty has several chunks.
func (w *worker) importRows(path string) {
	o := w.begin(path)
	model, size := "import"+strings.ReplaceAll(o.name, "-", "x"), 1+o.luck.below(10)
	if o.luck.percent(5) {
		size += pick(o.luck, 500, 1000)
	}
	input := func(yield func(record, error) bool) {
		for n := 1; n <= size; n++ {
			if !yield(record{Mark: o.name, Count: n}, nil) {
				return
			}
		}
	}
	var in, out []ablo.RowRange
	w.restarting(o, nil, func(ctx context.Context, p *process) error {
		report, err := ablo.NewModel[record](p.client, model).Import(ctx, o.name, input)
		if in, out = append(in, report.In...), nil; o.calls == 1 {
			out = report.Out // a rerun may list as out a chunk that an earlier run has on its way
		}
		return err
	})
	o.audit = func() {
		copies := make([]int, size+1)
		for _, row := range w.ablo.Rows(model) {
			count, _ := row["count"].(float64)
			copies[int(count)]++
		}
		for n := 1; n <= size; n++ {
			has := func(r ablo.RowRange) bool { return r.First <= n && n <= r.Last }
			if copies[n] == 0 && (o.outcome == applied || slices.ContainsFunc(in, has)) {
				o.failf("lost write (row %d)", n)
				return
			}
			if copies[n] > 0 && slices.ContainsFunc(out, has) {
				o.failf("misreported outcome (row %d is listed as out)", n)
				return
			}
		}
		o.compare(slices.Max(copies), false)
	}
}
