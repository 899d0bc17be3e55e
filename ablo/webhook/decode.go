package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/internal/codec"
)

var opsByVerb = map[string]ablo.ChangeOp{
	"created": ablo.ChangeCreate, "updated": ablo.ChangeUpdate, "deleted": ablo.ChangeDelete,
	"archived": ablo.ChangeArchive, "unarchived": ablo.ChangeUnarchive,
}

type wireEvent struct {
	Type      string          `json:"type"`
	Model     string          `json:"model"`
	ObjectID  string          `json:"objectId"`
	SyncID    *int64          `json:"syncId"`
	Data      json.RawMessage `json:"data"`
	CreatedAt time.Time       `json:"createdAt"`
}

// decodeBatch returns the changes in order of position, each once.
func decodeBatch(body []byte) ([]ablo.Change, error) {
	var batch struct {
		Data []wireEvent `json:"data"`
	}
	if err := codec.Unmarshal(body, &batch); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBody, err)
	}
	if batch.Data == nil {
		return nil, fmt.Errorf(`%w: it has no "data" list`, ErrBody)
	}
	changes := make([]ablo.Change, len(batch.Data))
	for i, event := range batch.Data {
		// Guess: events of types to come have a syncId too. Without one they could not be told apart.
		if event.SyncID == nil || event.Type == "" {
			return nil, fmt.Errorf(`%w: event %d lacks "syncId" or "type"`, ErrBody, i+1)
		}
		changes[i] = event.change()
	}
	slices.SortStableFunc(changes, func(a, b ablo.Change) int { return cmp.Compare(a.Position, b.Position) })
	return slices.CompactFunc(changes, func(a, b ablo.Change) bool { return a.Position == b.Position }), nil
}

func (e wireEvent) change() ablo.Change {
	_, verb, _ := strings.Cut(e.Type, ".") // the first dot, or "task.comment.deleted" would delete the task
	op, known := opsByVerb[verb]
	if !known {
		op = ablo.ChangeOp(e.Type)
	}
	if string(e.Data) == "null" {
		e.Data = nil
	}
	return ablo.Change{
		Position: *e.SyncID, Op: op, Model: e.Model, RowID: e.ObjectID, Data: e.Data, At: e.CreatedAt,
		Cursor: feed.PushedCursor(*e.SyncID, op, e.ObjectID, e.CreatedAt),
	}
}
