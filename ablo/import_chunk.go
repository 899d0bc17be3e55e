package ablo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"strconv"

	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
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
	return "there is a difference in " + earlier.rows.phrase()
}

func markIn(record *CommitRecord) (m chunkMark, err error) {
	for _, op := range record.Operations {
		if _, err := fmt.Sscanf(op.TransactionID, markFormat, &m.rows.First, &m.rows.Last, &m.final, &m.digest); err == nil {
			return m, nil
		}
	}
	return chunkMark{}, &UnknownOutcomeError{Err: fmt.Errorf("the commit record %q does not say which rows it imported", record.ID)}
}

type importChunk struct {
	chunkMark
	index      int
	ops        []Op
	allDerived bool // no row brought its own id
}

func (im *importer) chunkKey(index int) string {
	return Key("import", im.model, im.key, strconv.Itoa(index))
}

// chunks cuts the input at places that depend on each chunk's own rows alone.
// A chunk is given out only when the row after it is good or the input has
// ended, so mending or removing a bad row changes nothing that was sent.
func (im *importer) chunks(ctx context.Context, ops iter.Seq2[Op, error]) iter.Seq2[importChunk, error] {
	return func(yield func(importChunk, error) bool) {
		var (
			chunk   = importChunk{allDerived: true}
			hash    = sha256.New()
			idSpace = Key("import", im.key)
			packed  packing
			row     int
		)
		seal := func(final bool) bool {
			fmt.Fprint(hash, im.chunkKey(chunk.index)) // keeps marks unique among imports
			chunk.chunkMark = chunkMark{RowRange{row - len(chunk.ops) + 1, row}, final, fmt.Sprintf("%x", hash.Sum(nil)[:16])}
			chunk.ops[0].wire.TransactionID = fmt.Sprintf(markFormat, chunk.rows.First, row, final, chunk.digest)
			full := chunk
			chunk, packed = importChunk{index: full.index + 1, ops: make([]Op, 0, len(full.ops)), allDerived: true}, packing{}
			hash.Reset()
			return yield(full, nil)
		}
		for op, err := range ops {
			if err != nil {
				yield(importChunk{}, &ImportRowsError{Rows: RowRange{row + 1, row + 1}, Err: err})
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
			if op.wire.ID == "" {
				op.wire.ID = rowid.Derive(im.model, idSpace+" row "+strconv.Itoa(row))
			} else {
				chunk.allDerived = false
			}
			n, _ := fmt.Fprintf(hash, "%q%s", op.wire.ID, []byte(op.wire.Data))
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
	for next := 0; next < firstGap+importWindow; next += importWindow {
		var (
			marks [importWindow]chunkMark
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
	record, err := readRecord(ctx, read.Reader{Pipe: im.client.pipe}, key)
	if err != nil || !tookKey(record) {
		return chunkMark{}, err
	}
	if record.Status == CommitQueued {
		if _, err := (Commits{im.client}).Settle(ctx, key); err != nil {
			return chunkMark{}, err
		}
	}
	return markIn(record)
}
