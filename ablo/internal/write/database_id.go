package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// createWithDatabaseID sends a create without an id, as a commit, since only that is answered with its row.
func (w *Write) createWithDatabaseID(ctx context.Context, op Op) (Receipt, error) {
	if op.Wire.ID != "" {
		op.Err = cmp.Or(op.Err, fmt.Errorf("the row has the id %q, and DatabaseID leaves the id to the database", op.Wire.ID))
	}
	if op.Wire.Action != api.CommitActionCreate || w.readAt != nil {
		op.Err = errors.New("DatabaseID fits only a Create, and that takes no ReadAt")
	}
	reads, err := w.Asked.premises()
	if err = cmp.Or(op.Err, err); err != nil {
		return Receipt{}, w.refuse(err)
	}
	op.Wire.TransactionID = operationID(w.Key, rowTag, 0)
	receipt, err := w.sendCommit(ctx, api.CommitRequest{Operations: []api.CommitOperation{op.Wire}, Reads: reads, Track: w.Asked.Track})
	if refused := refusal.Of(err); errors.Is(err, refusal.ErrExists) {
		err = asDuplicate(refused) // the caller has chosen no id that could be taken
	}
	if err != nil {
		return Receipt{}, err
	}
	if receipt.RowID, err = w.findNewID(ctx, op.Wire, receipt); err != nil {
		return Receipt{}, w.Unknown(fmt.Errorf("the row was created, and its id could not be found: %w", err))
	}
	receipt.Results[0].RowID = receipt.RowID
	return receipt, nil
}

// findNewID returns the id that the database gave a row. A replayed receipt lacks the row,
// so the commit record is asked next, and then the log entry at the receipt's position.
func (w *Write) findNewID(ctx context.Context, op api.CommitOperation, receipt Receipt) (string, error) {
	if id := strings.Trim(string(membersOf(receipt.Results[0].Row)["id"]), `"`); id != "" && id != "null" {
		return id, nil
	}
	record, err := FindRecord(ctx, w.reader(), w.Key)
	if TookKey(record) && len(record.Operations) == 1 && record.Operations[0].ID != "" {
		return record.Operations[0].ID, nil
	}
	if receipt.LastSyncID == 0 {
		return "", cmp.Or(err, errors.New("its commit record does not name it, and it is not in the log yet"))
	}
	req := pipeline.Built(api.NewListLogEntriesRequest(w.pipe.Server(), &api.ListLogEntriesParams{
		Model: new(strings.ToLower(op.Model)), After: new(fmt.Sprintf("%d.0", receipt.LastSyncID-1)), Limit: new(int64(1)),
	}))
	page, _, err := pipeline.Fetch(ctx, w.pipe, req, &pipeline.Options{}, func(p *api.LogPage) bool { return p.Data != nil })
	if len(page.Data) == 0 || page.Data[0].ID != receipt.LastSyncID || page.Data[0].Op != api.LogOpCreate {
		return "", cmp.Or(err, errors.New("neither its commit record nor the log names it"))
	}
	return page.Data[0].RecordID, nil
}
