package ablotest

import "slices"

// indexField chooses the index to walk. Rows with one value of a field lie
// together in its index in id order, so an equality serves a list by id.
func (l listing) indexField() (field string, pinned *value) {
	if l.orderBy != "id" {
		return l.orderBy, nil
	}
	for _, c := range l.clauses {
		if c.operator == "=" || c.operator == "IS" {
			return c.field, &c.operand
		}
	}
	return "id", nil
}

// bounds returns the first and last places in a field's index that the clauses allow.
func bounds(clauses []clause, field string) (low, high entry) {
	// 0xff is in no UTF-8 text, so lastID sorts after every id that JSON can carry.
	firstID, lastID := &row{}, &row{id: "\xff"}
	low, high = entry{value{}, firstID}, entry{value{kind: kindNull}, lastID}
	for _, c := range clauses {
		if c.field != field {
			continue
		}
		if from := (entry{c.operand, firstID}); slices.Contains([]string{"=", "IS", ">", ">="}, c.operator) && low.less(from) {
			low = from
		}
		if to := (entry{c.operand, lastID}); slices.Contains([]string{"=", "IS", "<", "<="}, c.operator) && to.less(high) {
			high = to
		}
	}
	return low, high
}

// candidates returns the index to walk: that of a field, or one of just the rows that a clause names by id.
func (l listing) candidates(t *table, field string) *index {
	for _, c := range l.clauses {
		if c.field != "id" || (c.operator != "=" && c.operator != "IN") {
			continue
		}
		ids := c.set
		if c.operator == "=" {
			ids = map[value]bool{c.operand: true}
		}
		named := map[string]*row{}
		for id := range ids {
			named[id.text] = t.visible[id.text]
		}
		return newIndex(named, field)
	}
	return t.index(field)
}

// scan returns the page's rows, and one more if there is one. Walking in the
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
func (l listing) rowsWithin(t *table, c clause, budget int) (rows map[string]*row, ok bool) {
	var spans [][]clause
	switch c.operator {
	case "=", "IS", "<", "<=", ">", ">=":
		spans = append(spans, l.clauses)
	case "IN":
		for member := range c.set {
			spans = append(spans, []clause{{field: c.field, operator: "=", operand: member}})
		}
	default:
		return nil, false
	}
	rows = map[string]*row{}
	for _, span := range spans {
		low, high := bounds(span, c.field)
		t.index(c.field).AscendRange(low, high, func(e entry) bool {
			rows[e.row.id] = e.row
			return len(rows) <= budget
		})
	}
	return rows, len(rows) <= budget
}

// walk looks for the page in a field's index, and gives up after budget rows.
func (l listing) walk(ordered *index, field string, pinned *value, budget int) (rows []*row, done bool) {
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
		if !served && !slices.ContainsFunc(l.clauses, func(c clause) bool { return !c.matches(e.row.value(c.field)) }) {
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
