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
	// ImportWindow bounds how far past a chunk that Ablo has not taken any run may write,
	// and so how far a later run must look. It can never be lowered.
	ImportWindow = 8
)

// Import loads rows in chunks, each of which has a key of its own.
type Import struct {
	Client     *write.Client
	Model, Key string
	// InFlight is how many chunks are on their way at once, beside those that are queued. Zero means the default.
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
	earlier     []chunkMark    // what earlier runs wrote, by chunk; zero where they left a gap
	flights     []*chunkFlight // oldest first
	flightBytes int

	report      ImportReport
	restUnknown bool  // rows that this run knows nothing about may be in
	cause       error // the first failure
	doubt       error // the first failure that left rows unknown
	changed     bool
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
		earlier := im.earlierMark(chunk.index)
		if earlier.written() {
			im.compare(chunk, earlier)
		}
		if !earlier.written() || earlier.partial {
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

// earlierMark returns what earlier runs wrote of a chunk, or the zero mark.
func (im *importer) earlierMark(index int) chunkMark {
	if index < len(im.earlier) {
		return im.earlier[index]
	}
	return chunkMark{}
}

func (im *importer) compare(chunk importChunk, earlier chunkMark) {
	if difference := chunk.differenceFrom(earlier); difference != "" {
		im.failChanged(difference)
		return
	}
	im.report.Skipped += earlier.rows.len()
	im.notify()
}

// launch sends what is missing of a chunk, once Ablo has taken those that it must not overtake.
func (im *importer) launch(ctx context.Context, chunk importChunk) {
	blocked := slices.ContainsFunc(im.flights, func(f *chunkFlight) bool {
		return f.index <= chunk.index-im.InFlight && !f.awaitAcceptance()
	})
	// A chunk that was not taken has failed, and landing it stops the import.
	for len(im.flights) > 0 && (blocked || im.flights[0].ended() || im.flightBytes >= maxUnconfirmedBytes) {
		im.landOldest()
	}
	if im.cause != nil {
		return
	}
	flight := &chunkFlight{importChunk: chunk, bytes: sizeOfAll(chunk.ops), accepted: make(chan struct{}), done: make(chan struct{})}
	im.flights = append(im.flights, flight)
	im.flightBytes += flight.bytes
	go im.send(ctx, flight, max(chunk.rows.First, im.earlierMark(chunk.index).rows.Last+1))
}

func (im *importer) landOldest() {
	f := im.flights[0]
	im.flights[0], im.flights = nil, im.flights[1:]
	im.flightBytes -= f.bytes
	<-f.done
	for _, p := range f.pieces {
		im.land(f.importChunk, p)
	}
}

// land puts the outcome of a piece in the report.
func (im *importer) land(chunk importChunk, p *piece) {
	relay.Raise(p.err)
	switch {
	case p.err == nil:
		im.report.In = withRange(im.report.In, p.rows)
		im.report.Written += p.rows.len()
		im.notify()
	case errors.Is(p.err, pipeline.ErrKeyReused):
		// Another run's chunk landed after the survey.
		if theirs, err := markIn(write.KeyOwner(p.err)); err != nil {
			im.failUnknown(p.rows, err)
		} else {
			rows := theirs.rows
			if p.key != chunk.key {
				rows.First = p.rows.First // the pieces before have outcomes of their own
			}
			im.report.In = withRange(im.report.In, rows)
			im.failChanged(cmp.Or(chunk.differenceFrom(theirs), "another request wrote "+p.rows.Phrase()))
		}
	case errors.Is(p.err, refusal.ErrExists) && chunk.allDerived:
		// Only this import makes these ids, so its records have aged out or are another participant's.
		im.restUnknown = true
		im.failUnknown(p.rows, fmt.Errorf("an earlier run, over 90 days ago or under another API key, left no record to compare with: %w", p.err))
	case errors.Is(p.err, pipeline.ErrOutcomeUnknown), errors.Is(p.err, refusal.ErrPartlyApplied):
		im.failUnknown(p.rows, p.err)
	default:
		im.fail(im.RowsError(p.rows, p.err))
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
