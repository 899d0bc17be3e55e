package page

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/surewrite/surewrite/internal/peek"
)

const (
	rowsShown    = 20
	columnsShown = 30
)

// rowsSection is one page of a model's rows, or of those that a search found.
type rowsSection struct {
	Tables       []peek.Table
	Model        string
	UnknownModel bool
	Queued       int // changes to the model that reads do not show yet
	Search       string
	Found        int
	ExactID      bool // the search is the id of a row, which may be deleted

	Columns     []string
	MoreColumns int
	Lines       []rowLine

	First, Previous, Next, Last string // links; empty where there is no such page
}

type rowLine struct {
	ID    string
	Cells []field
}

func (s *server) rowsOf(f frame, tables []peek.Table, log peek.Log) rowsSection {
	section := rowsSection{Tables: tables, Model: f.Branch.Data.Model(f.Get("model")), Search: f.Get("q")}
	section.Model = cmp.Or(section.Model, defaultModel(tables, log))
	chosen := slices.IndexFunc(tables, func(t peek.Table) bool { return t.Model == section.Model })
	if chosen < 0 {
		section.UnknownModel = section.Model != ""
		return section
	}
	table := tables[chosen]
	section.Queued = countQueued(log, table.Model)
	rows := table.Rows
	if section.Search != "" {
		rows = s.searches.find(f.Branch.ID, table, log, section.Search)
		section.ExactID = f.Branch.Data.Latest(table.Model, section.Search) != nil
	}
	section.Found = rows.Len()
	shown := rowsAt(rows, f.Get("from"), f.Get("last") != "")
	section.fillGrid(shown)
	section.linkPages(f.address, rows, shown)
	return section
}

// defaultModel is the model that was written first, so that later writes do not change what an open page lists.
func defaultModel(tables []peek.Table, log peek.Log) string {
	switch {
	case log.Len() > 0:
		return log.At(0).Model
	case len(tables) > 0:
		return tables[0].Model
	}
	return ""
}

func countQueued(log peek.Log, model string) int {
	queued := 0
	for i := log.Len() - 1; i >= 0 && log.At(i).Queued; i-- {
		if log.At(i).Model == model {
			queued++
		}
	}
	return queued
}

// rowsAt gives the page that starts at an id, or the last page if that is asked for or no row is left there.
func rowsAt(rows peek.Rows, from string, last bool) []peek.Row {
	if shown := take(rows.From(from), rowsShown); len(shown) > 0 && !last {
		return shown
	}
	shown := take(rows.Before(""), rowsShown)
	slices.Reverse(shown)
	return shown
}

func (s *rowsSection) linkPages(a address, rows peek.Rows, shown []peek.Row) {
	if len(shown) == 0 {
		return
	}
	link := func(from, last string) string { return a.With("rows", "model", s.Model, "from", from, "last", last) }
	if earlier := take(rows.Before(shown[0].ID()), rowsShown); len(earlier) > 0 {
		s.First, s.Previous = link("", ""), link(earlier[len(earlier)-1].ID(), "")
	}
	if later := take(rows.From(shown[len(shown)-1].ID()), 2); len(later) == 2 {
		s.Next, s.Last = link(later[1].ID(), ""), link("", "1")
	}
}

func (s *rowsSection) fillGrid(rows []peek.Row) {
	union := map[string]string{}
	for _, row := range rows {
		maps.Insert(union, row.Fields())
	}
	s.Columns = slices.Sorted(maps.Keys(union))[:min(len(union), columnsShown)]
	s.MoreColumns = len(union) - len(s.Columns)
	for _, row := range rows {
		line, values := rowLine{ID: row.ID()}, maps.Collect(row.Fields())
		for _, name := range s.Columns {
			line.Cells = append(line.Cells, field{name, briefValue(values[name])})
		}
		s.Lines = append(s.Lines, line)
	}
}

func take(rows iter.Seq[peek.Row], n int) []peek.Row {
	var taken []peek.Row
	for row := range rows {
		taken = append(taken, row)
		if len(taken) == n {
			break
		}
	}
	return taken
}
