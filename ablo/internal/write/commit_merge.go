package write

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// mergeUpdates folds each row's updates into its last, because Ablo keeps only
// that one. It returns the operations to send and, for each one given, the index
// of the one that carries it. That list is nil if nothing was merged.
func mergeUpdates(ops []api.CommitOperation) (merged []api.CommitOperation, carriers []int, err error) {
	if len(ops) < 2 {
		return ops, nil, nil
	}
	var (
		lastUpdate = make(map[rowid.Row]int, len(ops))
		between    = map[rowid.Row][]api.CommitAction{} // what was done to the row since that update
		foldedInto = map[int]int{}
	)
	for i, op := range ops {
		row := rowid.Of(op.Model, op.ID)
		earlier, updated := lastUpdate[row]
		if op.Action != api.CommitActionUpdate {
			if updated {
				between[row] = append(between[row], op.Action)
			}
			continue
		}
		if updated {
			if ops[i], err = mergeUpdate(ops[earlier], between[row], op); err != nil {
				return nil, nil, fmt.Errorf("operations %d and %d both update %s %q, and cannot be merged since %w: Ablo keeps only a row's last update, so make them one",
					earlier+1, i+1, op.Model, op.ID, err)
			}
			foldedInto[earlier] = i
		}
		lastUpdate[row] = i
		delete(between, row)
	}
	if len(foldedInto) == 0 {
		return ops, nil, nil
	}
	carriers = make([]int, len(ops))
	for i, op := range ops {
		if _, folded := foldedInto[i]; !folded {
			carriers[i], merged = len(merged), append(merged, op)
		}
	}
	for i := range slices.Backward(ops) {
		if later, folded := foldedInto[i]; folded {
			carriers[i] = carriers[later]
		}
	}
	return merged, carriers, nil
}

// mergeUpdate returns an update that, in the place of the later one, does what both would have done.
func mergeUpdate(earlier api.CommitOperation, between []api.CommitAction, later api.CommitOperation) (api.CommitOperation, error) {
	written := membersOf(earlier.Data)
	sameGuard := earlier.OnStale == later.OnStale && (earlier.ReadAt == nil || *earlier.ReadAt == *later.ReadAt)
	switch {
	case rowjson.HasOperation(earlier.Data) || rowjson.HasOperation(later.Data):
		return later, errors.New("one of them edits a text or a counter")
	case !sameGuard && (earlier.OnStale == api.OnStaleNotify || later.OnStale == api.OnStaleNotify):
		return later, errors.New("Notify could hold back one without the other") //nolint:staticcheck // Notify is a name
	case len(between) == 0:
	case earlier.Where != nil, written["archivedAt"] != nil, slices.Index(between, api.CommitActionCreate) == 0:
		return later, errors.New("another operation on the row stands between them")
	case slices.Contains(between, api.CommitActionDelete):
		return later, nil // nothing is left of the earlier update
	}
	expected := membersOf(earlier.Where)
	for name, value := range membersOf(later.Where) {
		known := written[name]
		if known == nil {
			known = expected[name]
		}
		if known == nil {
			expected[name] = value
		} else if !bytes.Equal(known, value) {
			return later, fmt.Errorf("the first leaves %q with another value than the second expects", name)
		}
	}
	later.Data, later.Where = rowjson.Patched(earlier.Data, later.Data), objectOf(expected)
	// A guard that rejects is among the commit's premises too, so the earlier update's still counts.
	if len(between) == 0 && later.ReadAt == nil {
		later.ReadAt, later.OnStale = earlier.ReadAt, earlier.OnStale
	}
	later.ClaimID = cmp.Or(later.ClaimID, earlier.ClaimID)
	return later, nil
}

// membersOf splits a JSON object. Anything else has no members.
func membersOf(object json.RawMessage) map[string]json.RawMessage {
	members := map[string]json.RawMessage{}
	_ = json.Unmarshal(object, &members)
	return members
}

// objectOf joins members into a JSON object, or gives nil for none.
func objectOf(members map[string]json.RawMessage) json.RawMessage {
	if len(members) == 0 {
		return nil
	}
	object, _ := json.Marshal(members) // every member is valid JSON
	return object
}
