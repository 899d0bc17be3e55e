package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/surewrite/surewrite/ablo/internal/bulk"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// ImportOption adjusts one [Model.Import].
type ImportOption func(*importOptions) error

type importOptions struct{ bulk.Import }

// ImportInFlight sets how many chunks are on their way at once: 1 to 8, and 4
// by default. It may differ between runs. With 1, rows land in input order.
// A chunk that is queued, and only waits for its confirmation, does not count.
func ImportInFlight(chunks int) ImportOption {
	return func(im *importOptions) error {
		im.InFlight = chunks
		if chunks < 1 || chunks > bulk.ImportWindow {
			return fmt.Errorf("ImportInFlight needs 1 to %d chunks, not %d", bulk.ImportWindow, chunks)
		}
		return nil
	}
}

// OnImportProgress calls report after each chunk that is in, on the goroutine
// that called [Model.Import].
func OnImportProgress(report func(ImportProgress)) ImportOption {
	return func(im *importOptions) error {
		if report != nil {
			im.OnProgress = func(p bulk.ImportProgress) { report(ImportProgress(p)) }
		}
		return nil
	}
}

// Import creates a row for each value of rows, in chunks of up to 500. A chunk is
// atomic, unless it is refused as too large (413) and so goes in smaller pieces.
// It reads rows once, on the caller's goroutine, and stops at their first error.
//
// key names the import within the model. After a crash or an error, call Import
// again with the same key and the whole input, within 90 days: it skips the
// chunks that are in, and returns [ErrInputChanged] if they differ from the
// input. A row without an id gets one derived from key and its place in the input.
//
// A failure is an [*ImportError], unless the import could not begin. The API
// key must be allowed to read commit records.
//
// A row that could not be read or encoded holds back its chunk and all later ones, so it may be mended
// or removed. If the server refused its chunk, later chunks may be in, so mend the row where it stands.
// Chunks also end at about 512 KiB, so mending a large row can move an end and give ErrInputChanged.
//
// If the records are gone or belong to another API key, the first chunk is refused and no row is
// doubled. The outcome is then unknown if all of its ids are derived, and otherwise the cause is
// [ErrExists]. A chunk that a crashed run still has on its way applies once, but a run that stops
// before that chunk reports it as out.
func (m *Model[T]) Import(ctx context.Context, key string, rows iter.Seq2[T, error], opts ...ImportOption) (ImportReport, error) {
	if rows == nil {
		return m.core.importRows(ctx, key, nil, opts)
	}
	return m.core.importRows(ctx, key, func(yield func(any, error) bool) {
		for row, err := range rows {
			if !yield(&row, err) {
				return
			}
		}
	}, opts)
}

func (m *anyModel) importRows(ctx context.Context, key string, rows iter.Seq2[any, error], opts []ImportOption) (ImportReport, error) {
	im := importOptions{bulk.Import{Client: m.client.writes, Model: m.name, Key: key}}
	im.RowsError = func(rows bulk.RowRange, err error) error { return &ImportRowsError{RowRange(rows), err} }
	if err := cmp.Or(m.shape.Unwritable(), m.checkRow("derived"), pipeline.CheckParts(key), write.RefuseInTransaction(ctx), pipeline.Apply(&im, opts)); err != nil {
		return ImportReport{}, refusal.Invalid(err)
	}
	if key == "" || rows == nil {
		return ImportReport{}, refusal.Invalid(errors.New("an import needs a key and rows"))
	}
	result, err := im.Run(ctx, func(yield func(write.Op, error) bool) {
		for row, err := range rows {
			var op Op
			if err == nil {
				op = m.createOp(row)
			}
			if !yield(op.core, pipeline.Foreign(err)) {
				return
			}
		}
	})
	report := ImportReport{ImportProgress(result.ImportProgress), rangesOf(result.In), rangesOf(result.Out), rangesOf(result.Unknown)}
	if result.Cause != nil {
		err = &ImportError{Key: key, Report: report, Err: result.Cause}
	}
	return report, err
}

func rangesOf(engine []bulk.RowRange) (ranges []RowRange) {
	for _, r := range engine {
		ranges = append(ranges, RowRange(r))
	}
	return ranges
}

// ErrInputChanged means that an import's input is not what an earlier run under its key wrote.
var ErrInputChanged = bulk.ErrInputChanged

// EndOfInput is the Last of a [RowRange] that takes in all the remaining rows, if there are any.
const EndOfInput = math.MaxInt

// RowRange is the rows First to Last of an import's input, both included. The first row is 1.
type RowRange struct{ First, Last int }

// String returns "7", "1-500" or "501-end".
func (r RowRange) String() string { return bulk.RowRange(r).String() }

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
func (e *ImportRowsError) Error() string {
	return bulk.RowRange(e.Rows).Phrase() + ": " + e.Err.Error()
}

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
