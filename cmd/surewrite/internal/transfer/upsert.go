package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
)

const upsertBatch = 1000

var errEditedSince = errors.New("an earlier run created this row, and it has been edited since")

// upserter writes only what differs from the stored rows, so a second run goes on where the first stopped.
type upserter struct {
	table                       *table
	respelled                   respelling
	newIDs                      newRowIDs
	created, updated, unchanged int
}

func upsert(cmd *cobra.Command, into *table, key string, rows *spool, respelled respelling) error {
	if err := respelled.checkIDs(cmd.Context(), rows); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	if err := checkNewRows(cmd.Context(), into, key, rows); err != nil {
		return err
	}
	u := upserter{table: into, respelled: respelled, newIDs: newRowIDs{model: into.Name(), key: key, file: rows, alike: map[uint64]uint32{}}}
	bar := newBar(cmd.ErrOrStderr(), "importing", max(rows.count, 1))
	err := u.writeAll(cmd.Context(), rows, func(done int) { _ = bar.Set(done) })
	_ = bar.Clear()
	counts := fmt.Sprintf("%d rows created, %d updated, %d unchanged", u.created, u.updated, u.unchanged)
	switch {
	case err != nil:
		return fmt.Errorf("stopped with %s: %w\n%s", counts, err, adviceAfter(err))
	case u.created+u.updated == 0:
		fmt.Fprintf(cmd.OutOrStdout(), "Nothing was written: all %d rows are already as in the file.\n", u.unchanged)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "Imported into %s: %s.\n", into.Name(), counts)
	}
	return nil
}

func (u *upserter) writeAll(ctx context.Context, rows *spool, progress func(done int)) error {
	var batch []record
	done := 0
	for row, err := range rows.all() {
		if err != nil {
			return err
		}
		batch = append(batch, row)
		done++
		if len(batch) < upsertBatch && done < rows.count {
			continue
		}
		if err := u.write(ctx, batch); err != nil {
			return err
		}
		batch = batch[:0]
		progress(done)
	}
	return nil
}

func (u *upserter) write(ctx context.Context, batch []record) error {
	isNew := make([]bool, len(batch))
	for i, row := range batch {
		if isNew[i] = row.id == ""; !isNew[i] {
			continue
		}
		var err error
		if batch[i], err = u.newIDs.assign(row); err != nil {
			return err
		}
	}
	stored, err := u.read(ctx, batch)
	if err != nil {
		return err
	}
	type sent struct {
		*ablo.Pending
		line  int
		count *int
	}
	var writes []sent
	var faults []error
	writer := u.table.Client().BulkWriter(ctx)
	for i, row := range batch {
		if stored[row.id] == nil {
			writes = append(writes, sent{writer.Add(u.table.CreateOp(row.data)), row.line, &u.created})
			continue
		}
		switch patch, err := u.difference(stored[row.id], row.data); {
		case err != nil:
			faults = append(faults, fmt.Errorf("line %d: %w", row.line, err))
		case len(patch) > 0 && isNew[i]:
			faults = append(faults, fmt.Errorf("line %d: %w. Give the line the id %s to update that row, or pass another --key to add a new one", row.line, errEditedSince, row.id))
		case len(patch) == 0:
			u.unchanged++
		default:
			writes = append(writes, sent{writer.Add(u.table.UpdateOp(row.id, patch)), row.line, &u.updated})
		}
	}
	_ = writer.Close() // each write reports its own outcome below
	for _, write := range writes {
		if _, err := write.Result(); err == nil {
			*write.count++
		} else {
			faults = append(faults, fmt.Errorf("line %d: %w", write.line, err))
		}
	}
	if len(faults) > maxFaults {
		faults = append(faults[:maxFaults], fmt.Errorf("and %d more rows", len(faults)-maxFaults))
	}
	return errors.Join(faults...)
}

// read returns those of the batch's rows that exist, by id.
func (u *upserter) read(ctx context.Context, batch []record) (map[string]json.RawMessage, error) {
	ids := make([]string, len(batch))
	for i, row := range batch {
		ids[i] = row.id
	}
	found, _, err := u.table.GetMany(ctx, ids)
	stored := make(map[string]json.RawMessage, len(found))
	for _, row := range found {
		stored[row.ID] = row.Data
	}
	return stored, err
}

// difference returns the fields of wanted that stored has otherwise. An absent field is null.
func (u *upserter) difference(stored, wanted json.RawMessage) (ablo.Fields, error) {
	var old members
	var patch ablo.Fields
	if err := errors.Join(json.Unmarshal(stored, &old), json.Unmarshal(wanted, &patch)); err != nil {
		return nil, err
	}
	u.table.asImported(old)
	maps.DeleteFunc(patch, func(name string, value any) bool { return isStored(u.table.fields[name], old[name], value) })
	return patch, u.respelled.checkPatch(old, patch)
}

// isStored reports whether a field holds the wanted value. A database spells times in its own way.
func isStored(field ablo.SchemaField, stored json.RawMessage, wanted any) bool {
	if text, isText := wanted.(string); isText && field.Type == "date" {
		was, wasTime := instantOf(textOf(stored))
		if now, isTime := instantOf(text); wasTime && isTime {
			return was.Equal(now)
		}
	}
	// A numeric column may hold more digits than a double. They stay if the file gives the same ones.
	if text := textOf(stored); field.Type == "number" && plainNumber.MatchString(text) {
		if number, err := storableNumber(text); err == nil {
			stored = json.RawMessage(number)
		}
	}
	var old any
	_ = json.Unmarshal(stored, &old) // an absent field stays nil
	return reflect.DeepEqual(old, wanted)
}
