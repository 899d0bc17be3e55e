package bulk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"iter"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// markFormat spells a chunkMark as the transactionId of a chunk's first
// operation. Guess: commit records, which drop the data, always keep that.
const markFormat = "import:%d:%d:%t:%s"

// partialPrefix comes before the mark of a piece that is not its chunk's last.
// Releases that know no pieces cannot read such a mark, and so stop.
const partialPrefix = "partial-"

// chunkMark identifies what a chunk held.
type chunkMark struct {
	rows   RowRange
	final  bool // the input ended here
	digest string
	// partial says that rows and digest cover only the start of the chunk, up to the end of a piece.
	partial bool
}

func (m chunkMark) String() string {
	text := fmt.Sprintf(markFormat, m.rows.First, m.rows.Last, m.final, m.digest)
	if m.partial {
		return partialPrefix + text
	}
	return text
}

func (m chunkMark) written() bool { return m.digest != "" }

func (m chunkMark) differenceFrom(earlier chunkMark) string {
	switch {
	case m == earlier:
		return ""
	case earlier.final && (m.rows.Last > earlier.rows.Last || m.digest == earlier.digest):
		return fmt.Sprintf("it is longer, for it ended at row %d", earlier.rows.Last)
	case m.final && (m.rows.Last < earlier.rows.Last || m.digest == earlier.digest):
		return fmt.Sprintf("it is shorter, for it went on after row %d", m.rows.Last)
	}
	return "there is a difference in " + earlier.rows.Phrase()
}

func markIn(record *api.CommitRecord) (m chunkMark, err error) {
	for _, op := range record.Operations {
		text, partial := strings.CutPrefix(op.TransactionID, partialPrefix)
		if _, err := fmt.Sscanf(text, markFormat, &m.rows.First, &m.rows.Last, &m.final, &m.digest); err == nil {
			m.partial = partial
			return m, nil
		}
	}
	return chunkMark{}, &pipeline.UnknownOutcomeError{Err: fmt.Errorf("the commit record %q does not say which rows it imported", record.ID)}
}

type importChunk struct {
	chunkMark
	index      int
	key        string
	ops        []write.Op
	allDerived bool // no row brought its own id
}

func (im *importer) chunkKey(index int) string {
	return pipeline.Key("import", im.Model, im.Key, strconv.Itoa(index))
}

// pieceKey is the key of a piece that is not its chunk's first, and starts at row.
func (im *importer) pieceKey(index, row int) string {
	return pipeline.Key("import", im.Model, im.Key, strconv.Itoa(index), "from", strconv.Itoa(row))
}

func hashRow(sum hash.Hash, op write.Op) (bytes int) {
	bytes, _ = fmt.Fprintf(sum, "%q%s", op.Wire.ID, []byte(op.Wire.Data))
	return bytes
}

// digestOf ends a hash of rows with their chunk's key, which keeps marks unique among imports.
func digestOf(sum hash.Hash, key string) string {
	fmt.Fprint(sum, key)
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// markUpTo returns the mark of a piece that ends at row last. It leaves out later rows, so that those can still be mended.
func (c importChunk) markUpTo(last int) chunkMark {
	if last >= c.rows.Last || last < c.rows.First {
		return c.chunkMark
	}
	rows, sum := RowRange{c.rows.First, last}, sha256.New()
	for _, op := range c.ops[:rows.len()] {
		hashRow(sum, op)
	}
	return chunkMark{rows: rows, digest: digestOf(sum, c.key), partial: true}
}

// differenceFrom says how the chunk differs from what an earlier run wrote of it, or returns "".
func (c importChunk) differenceFrom(earlier chunkMark) string {
	if earlier.partial {
		return c.markUpTo(earlier.rows.Last).differenceFrom(earlier)
	}
	return c.chunkMark.differenceFrom(earlier)
}

// chunks cuts the input at places that depend on each chunk's own rows alone.
// A chunk is given out only when the row after it is good or the input has
// ended, so mending or removing a bad row changes nothing that was sent.
func (im *importer) chunks(ctx context.Context, ops iter.Seq2[write.Op, error]) iter.Seq2[importChunk, error] {
	return func(yield func(importChunk, error) bool) {
		var (
			chunk   = importChunk{allDerived: true}
			sum     = sha256.New()
			idSpace = pipeline.Key("import", im.Key)
			packed  packing
			row     int
		)
		seal := func(final bool) bool {
			chunk.key = im.chunkKey(chunk.index)
			chunk.chunkMark = chunkMark{rows: RowRange{row - len(chunk.ops) + 1, row}, final: final, digest: digestOf(sum, chunk.key)}
			full := chunk
			chunk, packed = importChunk{index: full.index + 1, ops: make([]write.Op, 0, len(full.ops)), allDerived: true}, packing{}
			sum.Reset()
			return yield(full, nil)
		}
		for op, err := range ops {
			// A row that is already in is only compared, so a value that would be refused today must not stop the rerun.
			if op.Err != nil && (op.Wire.Data == nil || !im.wroteEarlier(row+1)) {
				err = pipeline.Invalid(op.Err)
			}
			if err != nil {
				yield(importChunk{}, im.RowsError(RowRange{row + 1, row + 1}, err))
				return
			}
			if err := ctx.Err(); err != nil {
				yield(importChunk{}, err)
				return
			}
			if packed.full() && !seal(false) {
				return
			}
			row++
			if op.Wire.ID == "" {
				op.Wire.ID = rowid.Derive(im.Model, idSpace+" row "+strconv.Itoa(row))
			} else {
				chunk.allDerived = false
			}
			chunk.ops = append(chunk.ops, op)
			packed.add(hashRow(sum, op))
		}
		if row > 0 {
			seal(true)
		}
	}
}

// survey learns what earlier runs wrote. It relies on commit records and not
// on replays, which end after a day and need every chunk sent again.
func (im *importer) survey(ctx context.Context) error {
	firstGap := 0
	for next := 0; next < firstGap+ImportWindow; next += ImportWindow {
		var (
			marks [ImportWindow]chunkMark
			group relay.Group
		)
		for i := range marks {
			group.Go(func() (err error) {
				marks[i], err = im.lookUp(ctx, next+i)
				return err
			})
		}
		err := group.Wait()
		for i, mark := range marks {
			if !mark.written() {
				continue
			}
			im.earlier = append(append(im.earlier, make([]chunkMark, next+i-len(im.earlier))...), mark)
			im.report.In = withRange(im.report.In, mark.rows)
			if firstGap == next+i && !mark.partial {
				firstGap++
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns the mark of as much of a chunk as is in, even with an error. It is zero if nothing is.
func (im *importer) lookUp(ctx context.Context, index int) (chunkMark, error) {
	mark, err := im.markUnder(ctx, im.chunkKey(index))
	for mark.partial {
		next, err := im.markUnder(ctx, im.pieceKey(index, mark.rows.Last+1))
		if next.rows.Last <= mark.rows.Last {
			return mark, err
		}
		mark = next
	}
	return mark, err
}

// markUnder returns the mark of the commit under key once that is confirmed, or the zero mark if there is none.
func (im *importer) markUnder(ctx context.Context, key string) (chunkMark, error) {
	record, err := write.FindRecord(ctx, read.Reader{Pipe: im.Client.Pipe}, key)
	if err != nil || !write.TookKey(record) {
		return chunkMark{}, err
	}
	if record.Status == api.CommitStatusQueued {
		if _, err := im.Client.Settle(ctx, read.Reader{Pipe: im.Client.Pipe}, key); err != nil {
			return chunkMark{}, err
		}
	}
	return markIn(record)
}
