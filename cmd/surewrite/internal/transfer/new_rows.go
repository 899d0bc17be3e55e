package transfer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// newRowSpace is the UUID namespace of the ids that --upsert derives. Users' rows have these ids, so it cannot change.
var newRowSpace = uuid.MustParse("6f1d2c0e-8b57-4a39-9d64-3e7a51c9b2f8")

// newRowIDs gives an id to each row of an upsert that has none. The id follows from the import's name and the
// row's values, so a second run finds the row again, even if other rows of the file were edited or moved.
type newRowIDs struct {
	model, key string
	file       *spool
	// alike counts the rows with the same values, by the start of their hash.
	alike map[uint64]uint32
}

func (n *newRowIDs) assign(row record) (record, error) {
	var values members
	if err := json.Unmarshal(row.data, &values); err != nil {
		return row, err
	}
	delete(values, "id")
	sorted, err := json.Marshal(values)
	if err != nil {
		return row, err
	}
	hash := uuid.NewSHA1(newRowSpace, fmt.Appendf(nil, "%q%q%s", strings.ToLower(n.model), n.key, sorted))
	short := binary.BigEndian.Uint64(hash[:])
	// A later export under the same name may already hold the row that had these values first.
	for row.id == "" || n.file.hasID(row.id) {
		n.alike[short]++
		row.id = uuid.NewSHA1(hash, fmt.Append(nil, n.alike[short])).String()
	}
	values["id"] = json.RawMessage(quote(row.id))
	row.data, err = json.Marshal(values)
	return row, err
}

// checkNewRows refuses an upsert that could create its rows with no id a second time.
func checkNewRows(ctx context.Context, into *table, key string, rows *spool) error {
	if len(rows.idHashes) == rows.count {
		return nil
	}
	if key == "" {
		return errors.New("some rows have no id, and standard input has no name by which to find them again: pass --key")
	}
	earlier, err := into.earlierImport(ctx, key)
	if earlier != nil {
		return fmt.Errorf("nothing was written: an import named %q ran without --upsert, and may have created the rows that have no id. Take their ids from an export, or pass another --key if they are new", key)
	}
	return err
}
