package write

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// EditField sends the edit of a text or counter field that build returns, which is nil if there
// is nothing to change. tag goes into the commit record, to tell a redelivery from another edit.
func (c *Client) EditField(ctx context.Context, model, id, tag string, o Options, build func() (*Op, error)) (receipt Receipt, err error) {
	o.refuseOwnGuard("an edit of a field")
	w := c.NewWrite(o)
	err = w.untilFresh(ctx, job{
		operation: "EditField",
		model:     model,
		row:       id,
		round: func(ctx context.Context, w *Write) error {
			edit, err := build()
			switch {
			case errors.Is(err, pipeline.ErrNotFound) && !errors.As(err, new(gaveUp)):
				return gaveUp{err}
			case err != nil:
				return err
			case edit != nil:
				w.Tag = tag
				receipt, err = w.Commit(ctx, []Op{*edit})
			case w.keyGiven():
				var row read.Row
				if row, err = w.reader().Observe(ctx, model, id); err == nil {
					err = w.markUnchanged(ctx, []*read.Target{{Model: model, Row: row}}, tag)
				}
			}
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) {
			if !TookKey(record) || len(record.Operations) != 1 || slices.Contains(record.Receipt.MissingIDs, id) {
				return false, nil
			}
			recorded, _ := TagOf(record.Operations[0], w.Key)
			_, onRow, err := c.rowsIn(record, w.Key).find(ctx, model, id)
			return onRow && strings.HasPrefix(recorded, tag), err
		},
	})
	receipt.RowID = id
	return receipt, err
}
