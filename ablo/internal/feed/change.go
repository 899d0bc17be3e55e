package feed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Change has the fields of ablo.Change, which is declared apart so that its reference shows them.
type Change struct {
	Position       int64
	Op             api.LogOp
	Model, RowID   string
	Data, Previous json.RawMessage
	At             time.Time
	Actor          string
	Cursor         string
}

// OfRow is false for changes to the key's groups, whose data is no row.
func (c Change) OfRow() bool { return c.Op != api.LogOpGroupAdded && c.Op != api.LogOpGroupRemoved }

// OfModel reports whether the change is to a row of the named model.
func (c Change) OfModel(ctx context.Context, names *read.Names, model string) (bool, error) {
	if !c.OfRow() {
		return false, nil
	}
	same, err := names.Compare(ctx, model, c.Model)
	if err != nil {
		return false, fmt.Errorf("ablo: read the schema to tell whether %q is the model %q: %w", c.Model, model, err)
	}
	return same, nil
}

// PlainData unwraps JSON that was sent inside a string, and turns null into nil.
func PlainData(data json.RawMessage) json.RawMessage {
	data = bytes.TrimSpace(data)
	if bytes.HasPrefix(data, []byte(`"`)) {
		var inner string
		if err := codec.Unmarshal(data, &inner); err == nil && json.Valid([]byte(inner)) {
			data = bytes.TrimSpace([]byte(inner))
		}
	}
	if len(data) == 0 || string(data) == "null" {
		return nil
	}
	return data
}

func decodeLogPage(body []byte) (logPage, error) {
	var reply struct {
		api.LogPage
		Data    []json.RawMessage `json:"data"`
		HasMore *bool             `json:"has_more"`
	}
	if err := codec.Unmarshal(body, &reply); err != nil {
		return logPage{}, err
	}
	if reply.Data == nil || reply.HasMore == nil {
		return logPage{}, pipeline.ErrMalformed
	}
	page := logPage{next: reply.NextCursor, more: *reply.HasMore}
	_, claims, _ := strings.Cut(reply.NextCursor, ".")
	for _, raw := range reply.Data {
		var entry api.LogEntry
		err := codec.Unmarshal(raw, &entry)
		if err != nil { // an entry of another kind may have any shape
			var kind struct{ Object string }
			_ = codec.Unmarshal(raw, &kind) // if this fails too, err is returned below
			entry.Object = kind.Object
		}
		if entry.Object != "log_event" && entry.Object != "" {
			continue
		}
		if err != nil || entry.ID <= 0 || entry.Op == "" {
			return logPage{}, cmp.Or(err, pipeline.ErrMalformed)
		}
		change := Change{
			Position: entry.ID, Op: entry.Op, Model: entry.Model, RowID: entry.RecordID, At: entry.At, Actor: entry.Actor,
		}
		if entry.Delta != nil {
			change.Data, change.Previous = PlainData(entry.Delta.Data), PlainData(entry.Delta.PreviousData)
		}
		change.Cursor = formatCursor(strconv.FormatInt(entry.ID, 10)+"."+cmp.Or(claims, "0"), fingerprintOf(change))
		page.changes = append(page.changes, change)
	}
	slices.SortStableFunc(page.changes, func(a, b Change) int { return cmp.Compare(a.Position, b.Position) })
	if page.next == "" && len(page.changes) > 0 {
		page.next = serverCursor(page.changes[len(page.changes)-1].Cursor)
	}
	return page, nil
}
