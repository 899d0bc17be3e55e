package bulk

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// ErrInputChanged means that an import's input is not what an earlier run under its key wrote.
var ErrInputChanged = errors.New("the input changed since an earlier run")

// ImportProgress counts the rows that this run has written, and those that it found to be in.
type ImportProgress struct{ Written, Skipped int }

// ImportReport says what became of an import's rows over all its runs.
type ImportReport struct {
	ImportProgress
	In, Out, Unknown []RowRange
	// Cause is why the import stopped, or nil if it finished.
	Cause error
}

// RowRange is rows of an import's input, counted from 1. A Last of math.MaxInt takes in all that remain.
type RowRange struct{ First, Last int }

// String returns "7", "1-500" or "501-end".
func (r RowRange) String() string {
	switch r.Last {
	case r.First:
		return strconv.Itoa(r.First)
	case math.MaxInt:
		return fmt.Sprintf("%d-end", r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// withRange adds r to sorted ranges, and merges those that touch.
func withRange(ranges []RowRange, r RowRange) []RowRange {
	ranges = append(ranges, r)
	slices.SortFunc(ranges, func(a, b RowRange) int { return cmp.Compare(a.First, b.First) })
	merged := ranges[:1]
	for _, r := range ranges[1:] {
		if last := &merged[len(merged)-1]; r.First-1 <= last.Last {
			last.Last = max(last.Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// rowsOutside returns the rows that are in none of the lists, whose ranges all have an end.
func rowsOutside(lists ...[]RowRange) []RowRange {
	var taken, rest []RowRange
	for _, r := range slices.Concat(lists...) {
		taken = withRange(taken, r)
	}
	next := 1
	for _, r := range taken {
		if r.First > next {
			rest = append(rest, RowRange{next, r.First - 1})
		}
		next = r.Last + 1
	}
	return append(rest, RowRange{next, math.MaxInt})
}

func (r RowRange) len() int { return r.Last - r.First + 1 }

// Phrase returns "row 7" or "rows 1-500".
func (r RowRange) Phrase() string {
	if r.First == r.Last {
		return "row " + r.String()
	}
	return "rows " + r.String()
}
