package ablo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// ErrInputChanged means that an import's input is not what an earlier run under its key wrote.
var ErrInputChanged = errors.New("the input changed since an earlier run")

// EndOfInput is the Last of a [RowRange] that takes in all the remaining rows, if there are any.
const EndOfInput = math.MaxInt

// RowRange is the rows First to Last of an import's input, both included. The first row is 1.
type RowRange struct{ First, Last int }

// String returns "7", "1-500" or "501-end".
func (r RowRange) String() string {
	switch r.Last {
	case r.First:
		return strconv.Itoa(r.First)
	case EndOfInput:
		return fmt.Sprintf("%d-end", r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

func (r RowRange) len() int { return r.Last - r.First + 1 }

func (r RowRange) phrase() string {
	if r.First == r.Last {
		return "row " + r.String()
	}
	return "rows " + r.String()
}

// ImportProgress counts the rows of the input that are in.
type ImportProgress struct {
	// Written rows were sent by this run, and Skipped ones were found to be in already.
	Written, Skipped int
}

// ImportReport says what became of an import's rows, over all its runs. Each
// row is in one of the three lists, which are sorted and merged. After
// [ErrInputChanged], rows are numbered as in the earlier input.
type ImportReport struct {
	ImportProgress
	In, Out, Unknown []RowRange
}

// ImportRowsError is a failure that belongs to certain rows: one that could
// not be read or encoded, or a chunk that the server did not take.
type ImportRowsError struct {
	Rows RowRange
	Err  error
}

// Error names the rows and the cause.
func (e *ImportRowsError) Error() string { return e.Rows.phrase() + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *ImportRowsError) Unwrap() error { return e.Err }

// ImportError reports an import that stopped. It matches [ErrOutcomeUnknown]
// if any row is unknown, and otherwise [ErrPartlyApplied] if any row is in.
// In both cases it hides the sentinels that mean "not applied", such as
// [ErrRateLimited]; test Err for those. It matches all else that Err does.
type ImportError struct {
	Key    string
	Report ImportReport
	// Err is why the import stopped.
	Err error
}

// Error says which rows are where, and why the import stopped.
func (e *ImportError) Error() string {
	var parts []string
	add := func(state string, ranges []RowRange) {
		if len(ranges) > 0 {
			parts = append(parts, fmt.Sprint(state, " ", ranges))
		}
	}
	add("in", e.Report.In)
	add("unknown", e.Report.Unknown)
	add("out", e.Report.Out)
	return fmt.Sprintf("ablo: import %q stopped with rows %s: %v", e.Key, strings.Join(parts, ", "), e.Err)
}

// Is matches the outcome of the import as a whole.
func (e *ImportError) Is(target error) bool {
	switch {
	case len(e.Report.Unknown) > 0:
		return e.asUnknown().Is(target)
	case len(e.Report.In) > 0:
		return target == ErrPartlyApplied || target != ErrOutcomeUnknown && e.asUnknown().Is(target) //nolint:errorlint // Is compares shallowly
	}
	return errors.Is(e.Err, target)
}

// As finds target in the cause, and an [*UnknownOutcomeError] whenever a row is unknown.
func (e *ImportError) As(target any) bool {
	return errors.As(e.Err, target) || len(e.Report.Unknown) > 0 && errors.As(e.asUnknown(), target)
}

// asUnknown matches what the cause does, less the sentinels that state an outcome.
func (e *ImportError) asUnknown() *pipeline.UnknownOutcomeError {
	return &pipeline.UnknownOutcomeError{Err: e.Err}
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
	return append(rest, RowRange{next, EndOfInput})
}
