package ablotest

import (
	"iter"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
	"github.com/surewrite/surewrite/internal/peek"
)

// rowsView shows the page a copy of a table's index by id.
type rowsView struct{ byID *index }

func (v rowsView) Len() int { return v.byID.Len() }

// placeBefore sorts just before the row with an id.
func placeBefore(id string) entry { return entry{jsonvalue.FromText(id), &row{}} }

func (v rowsView) From(id string) iter.Seq[peek.Row] {
	return func(yield func(peek.Row) bool) {
		v.byID.AscendGreaterOrEqual(placeBefore(id), func(e entry) bool { return yield(rowView{e.row}) })
	}
}

func (v rowsView) Before(id string) iter.Seq[peek.Row] {
	return func(yield func(peek.Row) bool) {
		visit := func(e entry) bool { return yield(rowView{e.row}) }
		if id == "" {
			v.byID.Descend(visit)
		} else {
			v.byID.DescendLessOrEqual(placeBefore(id), visit)
		}
	}
}

type rowView struct{ r *row }

func viewRow(r *row) peek.Row {
	if r == nil {
		return nil
	}
	return rowView{r}
}

func (v rowView) ID() string         { return v.r.id }
func (v rowView) Deleted() bool      { return v.r.deleted }
func (v rowView) Position() int64    { return v.r.stamp }
func (v rowView) Previous() peek.Row { return viewRow(v.r.previous) }

func (v rowView) Fields() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, c := range v.r.cells {
			if !yield(c.name, c.raw) {
				return
			}
		}
	}
}

type logView struct{ log *changeLog }

func (v logView) Len() int                      { return len(v.log.changes) }
func (v logView) CountUntil(position int64) int { return v.log.countUntil(position) }

func (v logView) At(i int) peek.Change {
	c := v.log.changes[i]
	return peek.Change{
		At: c.made, Op: string(c.action), Model: c.table.model.Key,
		Participant: c.row.writer.String(), Row: rowView{c.row}, Queued: i >= v.log.shown,
	}
}
