package ablo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
)

const defaultPageSize = 100

// Query selects and orders rows. The zero Query is every row, in the server's order.
type Query struct {
	// Where holds clauses that must all be true.
	Where []Clause
	// State adds a clause on archivedAt, a field that the model must declare.
	State State
	// OrderBy names one field, and Desc reverses the order.
	OrderBy string
	Desc    bool
	// PageSize is how many rows to ask for at a time, 100 by default. The server may give fewer.
	PageSize int
	// Cursor resumes at an earlier page's NextCursor. Keep Where and the order
	// as they were; Offset and Limit count from the cursor.
	Cursor string
	// Offset skips rows and Limit, if above zero, ends the list. Both count
	// across pages. Skipped rows are still read and billed.
	Offset, Limit int
}

// State selects rows by whether they are archived.
type State int

// The states that a [Query] can ask for.
const (
	// AnyState adds no clause.
	AnyState State = iota
	// Live selects rows that are not archived.
	Live
	// Archived selects archived rows.
	Archived
)

// params returns what every page of q has in common.
func (q Query) params() (params api.ListModelRowsParams, err error) {
	if q.PageSize < 0 || q.Offset < 0 || q.Limit < 0 {
		return params, errors.New("the query's PageSize, Offset and Limit cannot be negative")
	}
	clauses := slices.Clip(q.Where)
	switch q.State {
	case AnyState:
	case Live:
		clauses = append(clauses, IsNull("archivedAt"))
	case Archived:
		clauses = append(clauses, IsNotNull("archivedAt"))
	default:
		return params, fmt.Errorf("the query's State %d is not AnyState, Live or Archived", q.State)
	}
	where, err := encodeClauses(clauses)
	if err != nil {
		return params, err
	}
	params.Where = optional(where)
	params.OrderBy = optional(q.OrderBy)
	if q.OrderBy != "" {
		if err := checkFieldName(q.OrderBy); err != nil {
			return params, fmt.Errorf("the query's OrderBy: %w", err)
		}
	}
	if q.Desc {
		params.Order = new(api.SortOrderDesc)
	}
	return params, nil
}
