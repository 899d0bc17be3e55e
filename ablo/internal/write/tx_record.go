package write

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// isRecordedIn reports whether the commit that took this round's key was an
// earlier run of the same work. A record keeps rows and no data, and a second
// run sees what the first one wrote, so it may take another path. It counts as
// the same work if what it read explains every difference.
func (tx *Tx) isRecordedIn(ctx context.Context, record *api.CommitRecord) (bool, error) {
	switch {
	case tx.write.Asked.Resumes != nil && TookKey(record) && len(record.Operations) > 0 && record.Operations[0].TransactionID == "":
		return false, errors.New("ablo: a commit has taken the key, and its record does not say which call made it")
	case !tx.write.client.isWholeTransaction(ctx, record, tx.write.Key):
		return false, nil
	case !tx.write.keyGiven(): // no other call has the key
		return true, nil
	case len(record.Operations) == 0 || record.Operations[0].ID == "":
		return false, errNamesNoRow
	case tx.err != nil, len(tx.order)+len(tx.ops) == 0: // the round did not get far enough to show its rows
		return false, nil
	}
	earlier := tx.write.client.rowsIn(record, tx.write.Key)
	var strangers, shared []*read.Target
	for _, row := range tx.order {
		if _, known, err := earlier.find(ctx, row.Model, row.ID); err != nil {
			return false, err
		} else if known {
			shared = append(shared, row)
		} else {
			strangers = append(strangers, row)
		}
	}
	if same, err := tx.writesAsIn(ctx, earlier); err != nil || same && len(strangers) == 0 {
		return same, err
	}

	// A new id may be drawn at random or from a counter, so a second run makes another.
	strangers = slices.DeleteFunc(strangers, func(row *read.Target) bool { return tx.creates(row) && earlier.creates })
	if tx.write.Asked.Resumes != nil && len(strangers) == 0 {
		return true, nil
	}
	if tx.write.Asked.Resumes == nil && !tx.foundThroughReads(strangers) {
		return false, nil
	}
	return tx.sawAChange(ctx, shared, earlier)
}

// isWholeTransaction reports whether record is of a Transact that was applied.
func (c *Client) isWholeTransaction(ctx context.Context, record *api.CommitRecord, key string) bool {
	if !TookKey(record) {
		return false
	}
	for _, op := range record.Operations {
		if tag, ok := TagOf(op, key); !ok || !strings.HasPrefix(tag, transactionTag) {
			return false
		}
	}
	return c.recordedOutcome(ctx, WithReads(*record), key) == nil
}

// writesAsIn reports whether the round does to its rows just what the earlier commit did.
func (tx *Tx) writesAsIn(ctx context.Context, earlier recordedRows) (bool, error) {
	for _, op := range tx.ops {
		row, _, err := earlier.find(ctx, op.Wire.Model, op.Wire.ID)
		if err != nil || !slices.Contains(row.actions, op.Wire.Action) {
			return false, err
		}
	}
	return len(tx.ops) == earlier.writes, nil
}

func (tx *Tx) creates(row *read.Target) bool {
	return slices.ContainsFunc(tx.ops, func(op Op) bool {
		return op.Wire.Action == api.CommitActionCreate && rowid.Of(op.Wire.Model, op.Wire.ID) == rowid.Of(row.Model, row.ID)
	})
}

// foundThroughReads reports whether each row's id is a value in another row that the work looked at.
func (tx *Tx) foundThroughReads(rows []*read.Target) bool {
	for _, row := range rows {
		quoted := []byte(`"` + row.ID + `"`)
		namesIt := func(other *read.Target) bool {
			return other != row && tx.shown[other] && bytes.Contains(other.Data, quoted)
		}
		if !slices.ContainsFunc(tx.order, namesIt) {
			return false
		}
	}
	return true
}

// sawAChange reports whether the work looked at a row that has changed since the earlier commit read it.
func (tx *Tx) sawAChange(ctx context.Context, shared []*read.Target, earlier recordedRows) (bool, error) {
	for _, row := range shared {
		if !tx.shown[row] {
			continue
		}
		then, _, err := earlier.find(ctx, row.Model, row.ID)
		if err != nil || len(then.actions) > 0 {
			return err == nil, err
		}
		now, ownStamp, err := tx.write.reader().ListRow(ctx, row.Model, row.ID)
		if err != nil || !ownStamp || now.Stamp > then.readAt {
			return err == nil, err
		}
	}
	return false, nil
}

// recordedRows are the rows that a recorded commit read or wrote.
type recordedRows struct {
	client  *Client
	byID    map[string][]recordedRow
	writes  int
	creates bool
}

type recordedRow struct {
	model   string
	readAt  int64
	actions []api.CommitAction
}

func (c *Client) rowsIn(record *api.CommitRecord, key string) recordedRows {
	rows := recordedRows{client: c, byID: map[string][]recordedRow{}}
	for _, read := range WithReads(*record).Reads {
		rows.byID[read.ID] = append(rows.byID[read.ID], recordedRow{model: read.Model, readAt: read.ReadAt})
	}
	if changedNothing(record, key) {
		return rows
	}
	for _, op := range record.Operations {
		action := api.CommitAction(strings.ToLower(string(op.Action)))
		rows.byID[op.ID] = append(rows.byID[op.ID], recordedRow{model: op.Model, actions: []api.CommitAction{action}})
		rows.creates = rows.creates || action == api.CommitActionCreate
		rows.writes++
	}
	return rows
}

// find joins what the record says of one row, whose model it may spell in another way.
func (rows recordedRows) find(ctx context.Context, model, id string) (row recordedRow, found bool, err error) {
	for _, mention := range rows.byID[id] {
		same, err := rows.client.Names.Same(ctx, model, mention.model)
		if err != nil {
			return row, false, err
		}
		if same {
			row.readAt, row.actions, found = max(row.readAt, mention.readAt), append(row.actions, mention.actions...), true
		}
	}
	return row, found, nil
}
