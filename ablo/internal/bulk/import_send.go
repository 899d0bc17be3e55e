package bulk

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// A chunk goes as one piece, unless that is refused as too large. The first piece has the
// chunk's own key, and each later one a key made from its first row. A piece is sent only
// when Ablo has taken the one before. So however two runs cut a chunk, they meet under the
// same key, where only one can win, and a later run can follow the marks from piece to piece.

// chunkFlight is a chunk on its way.
type chunkFlight struct {
	importChunk
	bytes int
	// accepted is closed if Ablo takes all of the chunk, and done when every piece has its outcome.
	accepted, done chan struct{}
	pieces         []*piece
}

// piece is the rows of a chunk that go in one commit.
type piece struct {
	rows RowRange
	key  string
	mark chunkMark
	ops  []write.Op
	err  error
}

func sizeOfAll(ops []write.Op) (bytes int) {
	for _, op := range ops {
		bytes += sizeOf(op)
	}
	return bytes
}

// send writes a chunk from row first on, and stops at the first piece that fails.
func (im *importer) send(ctx context.Context, f *chunkFlight, first int) {
	var senders sync.WaitGroup
	defer close(f.done)
	defer senders.Wait()

	maxBytes := f.bytes
	var unanswered *piece // a larger piece under the present key, which may yet be applied
	for first <= f.rows.Last {
		p := im.cutPiece(f.importChunk, first, maxBytes)
		queued := runUntilReleased(&senders, func(release func()) {
			p.err = relay.Catch(func() error { return im.commit(ctx, f.importChunk, p, release) })
		})
		switch {
		case queued || p.err == nil:
			f.pieces = append(f.pieces, p)
			first, unanswered = p.rows.Last+1, nil
		case isTooLarge(p.err) && len(p.ops) > 1:
			maxBytes = sizeOfAll(p.ops) / 2
			if errors.Is(p.err, pipeline.ErrOutcomeUnknown) {
				unanswered = cmp.Or(unanswered, p)
			}
		case unanswered != nil && !relay.IsPanic(p.err):
			f.pieces = append(f.pieces, unanswered)
			return
		default:
			f.pieces = append(f.pieces, p)
			return
		}
	}
	close(f.accepted)
}

func isTooLarge(err error) bool {
	refused := refusal.Of(err)
	return refused != nil && refused.Status == http.StatusRequestEntityTooLarge
}

// cutPiece takes row first, and as many after it as fit in maxBytes.
func (im *importer) cutPiece(chunk importChunk, first, maxBytes int) *piece {
	rest := chunk.ops[first-chunk.rows.First:]
	count, bytes := 1, sizeOf(rest[0])
	for count < len(rest) && bytes+sizeOf(rest[count]) <= maxBytes {
		count, bytes = count+1, bytes+sizeOf(rest[count])
	}
	p := &piece{rows: RowRange{first, first + count - 1}, key: chunk.key, ops: slices.Clone(rest[:count])}
	if first > chunk.rows.First {
		p.key = im.pieceKey(chunk.index, first)
	}
	p.mark = chunk.markUpTo(p.rows.Last)
	p.ops[0].Wire.TransactionID = p.mark.String()
	return p
}

// commit sends a piece, and returns when it is confirmed. If another run has cut the same
// rows at another place and taken the key, p becomes that run's piece.
func (im *importer) commit(ctx context.Context, chunk importChunk, p *piece, onQueued func()) error {
	w := im.Client.NewWrite(write.Options{Options: pipeline.Options{Key: p.key}})
	w.NoResults = true
	queued := false
	w.OnQueued = func(write.Receipt) {
		queued = true
		onQueued()
	}
	_, err := w.Commit(ctx, p.ops)
	owner := write.KeyOwner(err)
	if owner == nil || queued {
		return err
	}
	theirs, _ := markIn(owner)
	if theirs == p.mark || theirs.rows.Last < p.rows.First || chunk.differenceFrom(theirs) != "" {
		return err
	}
	p.rows.Last = theirs.rows.Last
	confirmed, err := im.markUnder(ctx, p.key)
	if confirmed != theirs {
		return w.Unknown(cmp.Or(err, errors.New("another run's commit has taken the key, and its record could not be read again")))
	}
	return nil
}

func (f *chunkFlight) ended() bool { return isClosed(f.done) }

// awaitAcceptance reports whether Ablo takes all of the chunk.
func (f *chunkFlight) awaitAcceptance() bool {
	select {
	case <-f.accepted:
	case <-f.done:
	}
	return isClosed(f.accepted)
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
