package bulk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"strconv"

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

// chunkMark identifies what a chunk held.
type chunkMark struct {
	rows   RowRange
	final  bool // the input ended here
	digest string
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
		if _, err := fmt.Sscanf(op.TransactionID, markFormat, &m.rows.First, &m.rows.Last, &m.final, &m.digest); err == nil {
			return m, nil
		}
	}
	return chunkMark{}, &pipeline.UnknownOutcomeError{Err: fmt.Errorf("the commit record %q does not say which rows it imported", record.ID)}
}

type importChunk struct {
	chunkMark
	index      int
	ops        []write.Op
	allDerived bool // no row brought its own id
}

func (im *importer) chunkKey(index int) string {
	return pipeline.Key("import", im.Model, im.Key, strconv.Itoa(index))
}

// chunks cuts the input at places that depend on each chunk's own rows alone.
// A chunk is given out only when the row after it is good or the input has
// ended, so mending or removing a bad row changes nothing that was sent.
func (im *importer) chunks(ctx context.Context, ops iter.Seq2[write.Op, error]) iter.Seq2[importChunk, error] {
	return func(yield func(importChunk, error) bool) {
		var (
			chunk   = importChunk{allDerived: true}
			hash    = sha256.New()
			idSpace = pipeline.Key("import", im.Key)
			packed  packing
			row     int
		)
		seal := func(final bool) bool {
			fmt.Fprint(hash, im.chunkKey(chunk.index)) // keeps marks unique among imports
			chunk.chunkMark = chunkMark{RowRange{row - len(chunk.ops) + 1, row}, final, fmt.Sprintf("%x", hash.Sum(nil)[:16])}
			chunk.ops[0].Wire.TransactionID = fmt.Sprintf(markFormat, chunk.rows.First, row, final, chunk.digest)
			full := chunk
			chunk, packed = importChunk{index: full.index + 1, ops: make([]write.Op, 0, len(full.ops)), allDerived: true}, packing{}
			hash.Reset()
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
			n, _ := fmt.Fprintf(hash, "%q%s", op.Wire.ID, []byte(op.Wire.Data))
			chunk.ops = append(chunk.ops, op)
			packed.add(n)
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
			if firstGap == next+i {
				firstGap++
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns the mark of a chunk that is in, or the zero mark.
func (im *importer) lookUp(ctx context.Context, index int) (chunkMark, error) {
	key := im.chunkKey(index)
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
