package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

const (
	defaultImportInFlight = 4
	// ImportWindow bounds how far past an unfinished chunk any run may write,
	// and so how far a later run must look. It can never be lowered.
	ImportWindow = 8
)

// Import loads rows in chunks, each of which is one commit under a key of its own.
type Import struct {
	Client     *write.Client
	Model, Key string
	// InFlight is how many chunks are on their way at once. Zero means the default.
	InFlight   int
	OnProgress func(ImportProgress)
	// RowsError makes the error for a failure that belongs to certain rows.
	RowsError func(RowRange, error) error
}

// Run imports ops, which are creates, and skips the chunks that an earlier run wrote.
// It returns an error only if it could not begin. Any later failure is the report's Cause.
func (job Import) Run(ctx context.Context, ops iter.Seq2[write.Op, error]) (ImportReport, error) {
	im := &importer{Import: job}
	im.InFlight = cmp.Or(im.InFlight, defaultImportInFlight)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // ends the requests in flight if the caller's code panics

	if err := im.survey(ctx); err != nil {
		if len(im.earlier) == 0 {
			return ImportReport{}, fmt.Errorf("ablo: import %q did not begin, as its commit records could not be read: %w", im.Key, err)
		}
		im.fail(fmt.Errorf("the commit records of an earlier run could not be read: %w", err))
		im.restUnknown = true
	} else {
		im.run(ctx, ops)
	}
	return im.finish(), nil
}

// importer is one run of an import. Only the caller's goroutine changes it.
type importer struct {
	Import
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

func (im *importer) run(ctx context.Context, ops iter.Seq2[write.Op, error]) {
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
	for len(im.flights) > 0 && (im.flights[0].index <= chunk.index-im.InFlight || im.flights[0].ended()) {
		im.landOldest()
	}
	if im.cause != nil {
		return
	}
	flight := &chunkFlight{importChunk: chunk, done: make(chan struct{})}
	im.flights = append(im.flights, flight)
	go func() {
		defer close(flight.done)
		w := im.Client.NewWrite(write.Options{Options: pipeline.Options{Key: im.chunkKey(chunk.index)}})
		w.NoResults = true
		flight.err = relay.Catch(func() error {
			_, err := w.Commit(ctx, chunk.ops)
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
	case errors.Is(f.err, pipeline.ErrKeyReused):
		// Another run's chunk landed after the survey.
		if theirs, err := markIn(write.KeyOwner(f.err)); err != nil {
			im.failUnknown(f.rows, err)
		} else {
			im.report.In = withRange(im.report.In, theirs.rows)
			im.failChanged(cmp.Or(f.differenceFrom(theirs), "another request wrote "+f.rows.Phrase()))
		}
	case errors.Is(f.err, refusal.ErrExists) && f.allDerived:
		// Only this import makes these ids, so its records have aged out or are another participant's.
		im.restUnknown = true
		im.failUnknown(f.rows, fmt.Errorf("an earlier run, over 90 days ago or under another API key, left no record to compare with: %w", f.err))
	case errors.Is(f.err, pipeline.ErrOutcomeUnknown), errors.Is(f.err, refusal.ErrPartlyApplied):
		im.failUnknown(f.rows, f.err)
	default:
		im.fail(im.RowsError(f.rows, f.err))
	}
}

func (im *importer) notify() {
	if im.OnProgress != nil {
		im.OnProgress(im.report.ImportProgress)
	}
}

func (im *importer) fail(err error) { im.cause = cmp.Or(im.cause, err) }

func (im *importer) failUnknown(rows RowRange, err error) {
	err = im.RowsError(rows, err)
	im.report.Unknown, im.doubt = withRange(im.report.Unknown, rows), cmp.Or(im.doubt, err)
	im.fail(err)
}

func (im *importer) failChanged(difference string) {
	if !im.changed {
		// This outranks other failures, since running again cannot mend it.
		im.changed, im.cause = true, fmt.Errorf("%w: %s", ErrInputChanged, difference)
	}
}

func (im *importer) finish() ImportReport {
	if im.cause == nil {
		return im.report
	}
	if rest := rowsOutside(im.report.In, im.report.Unknown); im.restUnknown {
		im.report.Unknown = rowsOutside(im.report.In)
	} else {
		im.report.Out = rest
	}
	if im.doubt != nil && !errors.Is(im.cause, im.doubt) {
		im.cause = fmt.Errorf("%w; %w", im.cause, im.doubt)
	}
	im.report.Cause = im.cause
	return im.report
}
