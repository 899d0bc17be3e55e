package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

const (
	defaultImportInFlight = 4
	// importWindow bounds how far past an unfinished chunk any run may write,
	// and so how far a later run must look. It can never be lowered.
	importWindow = 8
)

// ImportOption adjusts one [Model.Import].
type ImportOption func(*importer) error

// ImportInFlight sets how many chunks are on their way at once: 1 to 8, and 4
// by default. It may differ between runs. With 1, rows land in input order.
func ImportInFlight(chunks int) ImportOption {
	return func(im *importer) error {
		im.inFlight = chunks
		if chunks < 1 || chunks > importWindow {
			return fmt.Errorf("ImportInFlight needs 1 to %d chunks, not %d", importWindow, chunks)
		}
		return nil
	}
}

// OnImportProgress calls report after each chunk that is in, on the goroutine
// that called [Model.Import].
func OnImportProgress(report func(ImportProgress)) ImportOption {
	return func(im *importer) error { im.onProgress = report; return nil }
}

// Import creates a row for each value of rows, in atomic chunks of up to 500.
// It reads rows once, on the caller's goroutine, and stops at their first error.
//
// key names the import within the model. After a crash or an error, call Import
// again with the same key and the whole input, within 90 days: it skips the
// chunks that are in, and returns [ErrInputChanged] if they differ from the
// input. A row without an id gets one derived from key and its place in the input.
//
// A failure is an [*ImportError], unless the import could not begin. The API
// key must be allowed to read commit records.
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
	im := &importer{client: m.client, model: m.name, key: key, inFlight: defaultImportInFlight}
	if err := cmp.Or(m.shape.Unwritable(), m.checkRow("derived"), pipeline.CheckParts(key), refuseInTransaction(ctx), pipeline.Apply(im, opts)); err != nil {
		return ImportReport{}, refusal.Invalid(err)
	}
	if key == "" || rows == nil {
		return ImportReport{}, refusal.Invalid(errors.New("an import needs a key and rows"))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // ends the requests in flight if the caller's code panics

	if err := im.survey(ctx); err != nil {
		if len(im.earlier) == 0 {
			return ImportReport{}, fmt.Errorf("ablo: import %q did not begin, as its commit records could not be read: %w", key, err)
		}
		im.fail(fmt.Errorf("the commit records of an earlier run could not be read: %w", err))
		im.restUnknown = true
		return im.finish()
	}
	im.run(ctx, func(yield func(Op, error) bool) {
		number := 0
		for row, err := range rows {
			number++
			var op Op
			if err == nil {
				op = m.createOp(row)
				err = op.err
			}
			// A row that is already in is only compared, so a value that would be refused today must not stop the rerun.
			if op.wire.Data != nil && err != nil && im.wroteEarlier(number) {
				err = nil
			}
			if err != nil && op.err != nil {
				err = pipeline.Invalid(err)
			}
			if !yield(op, pipeline.Foreign(err)) {
				return
			}
		}
	})
	return im.finish()
}

// importer is one run of an import. Only the caller's goroutine changes it.
type importer struct {
	client     *Client
	model, key string
	inFlight   int
	onProgress func(ImportProgress)

	earlier []chunkMark    // what earlier runs wrote, by chunk; zero where they left a gap
	flights []*chunkFlight // oldest first

	report      ImportReport
	restUnknown bool  // rows that this run knows nothing about may be in
	cause       error // the first failure
	doubt       error // the first failure that left rows unknown
	changed     bool
}

// chunkFlight is a chunk on its way. Its outcome is set once done is closed.
type chunkFlight struct {
	importChunk
	done chan struct{}
	err  error
}

func (im *importer) run(ctx context.Context, ops iter.Seq2[Op, error]) {
	// Gaps are filled only after all that earlier runs wrote has been compared:
	// with a row added or removed, a gap would take rows that are already in.
	var held []importChunk
	cut := 0
	for chunk, err := range im.chunks(ctx, ops) {
		if err != nil {
			im.fail(err)
			break
		}
		cut++
		if chunk.index < len(im.earlier) && im.earlier[chunk.index].written() {
			im.compare(chunk)
		} else {
			held = append(held, chunk)
		}
		if cut >= len(im.earlier) {
			for _, chunk := range held {
				im.launch(ctx, chunk)
			}
			held = nil
		}
		if im.cause != nil {
			break
		}
	}
	if im.cause == nil && cut < len(im.earlier) {
		im.failChanged(fmt.Sprintf("it is shorter, for an earlier run reached row %d", im.earlier[len(im.earlier)-1].rows.Last))
	}
	for len(im.flights) > 0 {
		im.landOldest()
	}
}

// wroteEarlier reports whether an earlier run wrote the row with this number.
func (im *importer) wroteEarlier(row int) bool {
	return slices.ContainsFunc(im.earlier, func(mark chunkMark) bool { return mark.rows.First <= row && row <= mark.rows.Last })
}

func (im *importer) compare(chunk importChunk) {
	if difference := chunk.differenceFrom(im.earlier[chunk.index]); difference != "" {
		im.failChanged(difference)
		return
	}
	im.report.Skipped += chunk.rows.len()
	im.notify()
}

// launch sends a chunk once those that it must not overtake are in.
func (im *importer) launch(ctx context.Context, chunk importChunk) {
	for len(im.flights) > 0 && (im.flights[0].index <= chunk.index-im.inFlight || im.flights[0].ended()) {
		im.landOldest()
	}
	if im.cause != nil {
		return
	}
	flight := &chunkFlight{importChunk: chunk, done: make(chan struct{})}
	im.flights = append(im.flights, flight)
	go func() {
		defer close(flight.done)
		w := im.client.newWrite(options{Options: pipeline.Options{Key: im.chunkKey(chunk.index)}})
		w.noResults = true
		flight.err = relay.Catch(func() error {
			_, err := w.commit(ctx, chunk.ops)
			return err
		})
	}()
}

func (f *chunkFlight) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (im *importer) landOldest() {
	f := im.flights[0]
	im.flights[0], im.flights = nil, im.flights[1:]
	<-f.done
	relay.Raise(f.err)
	switch {
	case f.err == nil:
		im.report.In = withRange(im.report.In, f.rows)
		im.report.Written += f.rows.len()
		im.notify()
	case errors.Is(f.err, ErrKeyReused):
		// Another run's chunk landed after the survey.
		if theirs, err := markIn(keyOwner(f.err)); err != nil {
			im.failUnknown(f.rows, err)
		} else {
			im.report.In = withRange(im.report.In, theirs.rows)
			im.failChanged(cmp.Or(f.differenceFrom(theirs), "another request wrote "+f.rows.phrase()))
		}
	case errors.Is(f.err, ErrExists) && f.allDerived:
		// Only this import makes these ids, so its records have aged out or are another participant's.
		im.restUnknown = true
		im.failUnknown(f.rows, fmt.Errorf("an earlier run, over 90 days ago or under another API key, left no record to compare with: %w", f.err))
	case errors.Is(f.err, ErrOutcomeUnknown), errors.Is(f.err, ErrPartlyApplied):
		im.failUnknown(f.rows, f.err)
	default:
		im.fail(&ImportRowsError{Rows: f.rows, Err: f.err})
	}
}

func (im *importer) notify() {
	if im.onProgress != nil {
		im.onProgress(im.report.ImportProgress)
	}
}

func (im *importer) fail(err error) { im.cause = cmp.Or(im.cause, err) }

func (im *importer) failUnknown(rows RowRange, err error) {
	err = &ImportRowsError{Rows: rows, Err: err}
	im.report.Unknown, im.doubt = withRange(im.report.Unknown, rows), cmp.Or(im.doubt, err)
	im.fail(err)
}

func (im *importer) failChanged(difference string) {
	if !im.changed {
		// This outranks other failures, since running again cannot mend it.
		im.changed, im.cause = true, fmt.Errorf("%w: %s", ErrInputChanged, difference)
	}
}

func (im *importer) finish() (ImportReport, error) {
	if im.cause == nil {
		return im.report, nil
	}
	if rest := rowsOutside(im.report.In, im.report.Unknown); im.restUnknown {
		im.report.Unknown = rowsOutside(im.report.In)
	} else {
		im.report.Out = rest
	}
	if im.doubt != nil && !errors.Is(im.cause, im.doubt) {
		im.cause = fmt.Errorf("%w; %w", im.cause, im.doubt)
	}
	return im.report, &ImportError{Key: im.key, Report: im.report, Err: im.cause}
}
