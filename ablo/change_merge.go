package ablo

import (
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// ErrNoData from [Event.Merge] means that the server sent the change without its content. Read the row.
var ErrNoData = errors.New("the change came without its data")

// Merge brings row, your copy from before the event, up to date. An update
// replaces the top-level fields that it carries, null clears one, and the rest
// stay. A create replaces the whole row, and a delete zeroes it. Maps and
// slices that row shares with other values are not written to, and on an error row is unchanged.
func (e Event[T]) Merge(row *T) error {
	if e.Op == ChangeDelete {
		*row = *new(T)
		return nil
	}
	data := withID(plainData(e.Data), e.RowID)
	if data == nil {
		return fmt.Errorf("ablo: change %d to %q row %q: %w", e.Position, e.Model, e.RowID, ErrNoData)
	}
	merged, err := decodeChanged[T](data)
	if err == nil && e.Op != ChangeCreate && e.Op != ChangeVisible {
		*merged, err = rowjson.Overlay(*row, *merged, data)
	}
	if err != nil {
		return e.fault(err)
	}
	*row = *merged
	return nil
}
