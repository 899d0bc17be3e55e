package ablotest

import (
	"slices"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/filter"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// indexField chooses the index to walk. Rows with one value of a field lie
// together in its index in id order, so an equality serves a list by id.
func (l listing) indexField() (field string, pinned *jsonvalue.Value) {
	if l.orderBy != "id" {
		return l.orderBy, nil
	}
	for _, c := range l.clauses {
		if c.Operator == "=" || c.Operator == "IS" {
			return c.Field, &c.Operand
		}
	}
	return "id", nil
}

// bounds returns the first and last places in a field's index that the clauses allow.
func bounds(clauses []filter.Clause, field string) (low, high entry) {
	// 0xff is in no UTF-8 text, so lastID sorts after every id that JSON can carry.
	firstID, lastID := &row{}, &row{id: "\xff"}
	low, high = entry{jsonvalue.Value{}, firstID}, entry{jsonvalue.Value{Kind: jsonvalue.Null}, lastID}
	for _, c := range clauses {
		if c.Field != field {
			continue
		}
		if from := (entry{c.Operand, firstID}); slices.Contains([]string{"=", "IS", ">", ">="}, c.Operator) && low.less(from) {
			low = from
		}
		if to := (entry{c.Operand, lastID}); slices.Contains([]string{"=", "IS", "<", "<="}, c.Operator) && to.less(high) {
			high = to
		}
	}
	return low, high
}

// candidates returns the index to walk: that of a field, or one of just the rows that a clause names by id.
func (l listing) candidates(t *table, field string) *index {
	for _, c := range l.clauses {
		if c.Field != "id" || (c.Operator != "=" && c.Operator != "IN") {
			continue
		}
		ids := c.Set
		if c.Operator == "=" {
			ids = map[jsonvalue.Value]bool{c.Operand: true}
		}
		named := map[string]*row{}
		for id := range ids {
			named[id.Text] = t.visible[id.Text]
		}
		return newIndex(named, field)
	}
	return t.index(field)
}

// scan returns the page's rows, plus one to show that more follow. Walking in the
// list's order is quick if many rows match, and sorting one clause's rows is
// quick if few do, so the two take turns with a growing budget.
func (l listing) scan(t *table) []*row {
	field, pinned := l.indexField()
	ordered := l.candidates(t, field)
	for budget := 2 * (l.limit + 1); ; budget *= 4 {
		if rows, done := l.walk(ordered, field, pinned, budget); done {
			return rows
		}
		for _, c := range l.clauses {
			if few, ok := l.rowsWithin(t, c, budget); ok {
				rows, _ := l.walk(newIndex(few, field), field, pinned, len(few))
				return rows
			}
		}
	}
}

// rowsWithin returns all the rows that may match a clause, unless they are more than budget.
func (l listing) rowsWithin(t *table, c filter.Clause, budget int) (rows map[string]*row, ok bool) {
	var spans [][]filter.Clause
	switch c.Operator {
	case "=", "IS", "<", "<=", ">", ">=":
		spans = append(spans, l.clauses)
	case "IN":
		for member := range c.Set {
			spans = append(spans, []filter.Clause{{Field: c.Field, Operator: "=", Operand: member}})
		}
	default:
		return nil, false
	}
	rows = map[string]*row{}
	for _, span := range spans {
		low, high := bounds(span, c.Field)
		t.index(c.Field).AscendRange(low, high, func(e entry) bool {
			rows[e.row.id] = e.row
			return len(rows) <= budget
		})
	}
	return rows, len(rows) <= budget
}

// walk looks for the page in a field's index, and gives up after budget rows.
func (l listing) walk(ordered *index, field string, pinned *jsonvalue.Value, budget int) (rows []*row, done bool) {
	low, high := bounds(l.clauses, field)
	var resume entry
	if l.after != nil {
		resume = entry{l.after.value(field), l.after}
		if pinned != nil {
			resume.key = *pinned
		}
		if l.descending && resume.less(high) {
			high = resume
		} else if !l.descending && low.less(resume) {
			low = resume
		}
	}
	rows = make([]*row, 0, l.limit+1)
	visit := func(e entry) bool {
		if e.less(low) || high.less(e) {
			return false
		}
		budget--
		if budget < 0 {
			return false
		}
		served := l.after != nil && e.row.id == l.after.id && e.key == resume.key
		if !served && l.open(e.row) && !slices.ContainsFunc(l.clauses, func(c filter.Clause) bool { return !c.Matches(e.row.value(c.Field)) }) {
			rows = append(rows, e.row)
		}
		return len(rows) <= l.limit
	}
	if l.descending {
		ordered.DescendLessOrEqual(high, visit)
	} else {
		ordered.AscendGreaterOrEqual(low, visit)
	}
	return rows, budget >= 0
}
