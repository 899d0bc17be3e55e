package ablo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/ablo/internal/textedit"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// fieldEdit is an edit of a text or counter field, which the server merges with those made since its basis.
type fieldEdit[Operation any] struct {
	ID          string    `json:"id"`
	Epoch       string    `json:"epoch"`
	BaseVersion int64     `json:"baseVersion"`
	Operation   Operation `json:"operation"`
}

// Increment adds an amount, which may be negative, to a counter. It never
// conflicts with other writers' increments. Its outcomes and keys are those of
// [Model.Modify]. It needs Ablo 0.67 and Ablo's own storage, and otherwise gives [ErrNotFound] or a refusal.
func (m *Model[T]) Increment(ctx context.Context, id string, counter *CounterField[T], amount int64, opts ...WriteOption) (Receipt, error) {
	return m.core.increment(ctx, id, cmp.Or(counter, new(CounterField[T])).Name(), amount, opts)
}

func (m *anyModel) increment(ctx context.Context, id, name string, amount int64, opts []WriteOption) (Receipt, error) {
	return m.editField(ctx, id, name, editTag(name, amount), collect(opts), func(editID string, side CallOption) (Fields, error) {
		history, err := m.counterHistory(ctx, id, name, []CallOption{side})
		edit := fieldEdit[int64]{editID, history.Base.Epoch, history.Base.Version + int64(len(history.Edits)), amount}
		if err != nil || amount == 0 {
			return nil, err
		}
		sum := history.Base.Value + amount
		for _, earlier := range history.Edits {
			sum += earlier.Operation
		}
		if _, err := m.shape.Update(id, Fields{name: sum}); err != nil {
			return nil, gaveUp{refusal.Invalid(err)}
		}
		return Fields{"$increment": edit}, nil
	})
}

// EditText changes a text field from what it holds to what change returns. It
// sends only the difference, which the server merges with other writers' edits.
// change runs again only if the server no longer has the history to do that.
// Otherwise it is like [Model.Increment].
func (m *Model[T]) EditText(ctx context.Context, id string, text *TextField[T], change func(old string) (string, error), opts ...WriteOption) (Receipt, error) {
	return m.core.editText(ctx, id, cmp.Or(text, new(TextField[T])).Name(), change, opts)
}

func (m *anyModel) editText(ctx context.Context, id, name string, change func(old string) (string, error), opts []WriteOption) (Receipt, error) {
	o := collect(opts)
	o.refuseNoFunction(change == nil)
	return m.editField(ctx, id, name, editTag(name, 0), o, func(editID string, side CallOption) (Fields, error) {
		history, err := m.textHistory(ctx, id, name, []CallOption{side})
		if err != nil {
			return nil, err
		}
		old := []rune(history.Base.Value)
		for _, edit := range history.Edits {
			if old, err = applyTextSteps(old, edit.Operation); err != nil {
				return nil, fmt.Errorf("ablo: the history of field %q of %s %q: %w", name, m.name, id, err)
			}
		}
		edited, err := change(string(old))
		if err != nil {
			return nil, gaveUp{err}
		}
		steps, err := textedit.Between(string(old), edited)
		if err != nil {
			return nil, refusal.Invalid(fmt.Errorf("field %q: %w", name, err))
		}
		edit := fieldEdit[[]TextStep]{editID, history.Base.Epoch, history.Base.Version + int64(len(history.Edits)), nil}
		for _, step := range steps {
			edit.Operation = append(edit.Operation, TextStep(step))
		}
		if len(steps) == 0 {
			return nil, nil
		}
		return Fields{"$text": edit}, nil
	})
}

// editTag marks an edit in its commit record, so that a key used again for another field or amount is noticed.
func editTag(field string, amount int64) string {
	return fmt.Sprintf("edit-%.8x-", sha256.Sum256(fmt.Appendf(nil, "%d %s", amount, field)))
}

// editField sends the edit that build returns, which is nil if there is nothing to change.
func (m *anyModel) editField(ctx context.Context, id, name, tag string, o options, build func(editID string, side CallOption) (Fields, error)) (receipt Receipt, err error) {
	o.refuseOwnGuard("an edit of a field")
	o.Refuse(cmp.Or(m.checkRow(id), checkFieldName(name)))
	side := callOption(func(read *options) { read.Options = o.ForSideCall() })
	w := m.client.newWrite(o)
	err = w.untilFresh(ctx, contest{
		operation: "EditField",
		model:     m.name,
		round: func(ctx context.Context, w *write) error {
			edit, err := build(pipeline.NewKey(), side)
			switch {
			case errors.Is(err, ErrNotFound) && !errors.As(err, new(gaveUp)):
				return gaveUp{err}
			case err != nil:
				return err
			case edit != nil:
				w.tag = tag
				receipt, err = w.commit(ctx, []Op{m.updateOp(id, Fields{name: edit})})
			case w.keyGiven():
				var row rawRow
				if row, err = w.reader().Observe(ctx, m.name, id); err == nil {
					err = w.markUnchanged(ctx, []*read.Target{{Model: m.name, Row: row}}, tag)
				}
			}
			return err
		},
		isThisWork: func(record *CommitRecord) (bool, error) {
			if !tookKey(record) || len(record.Operations) != 1 || slices.Contains(record.Receipt.MissingIDs, id) {
				return false, nil
			}
			recorded, _ := tagOf(record.Operations[0], w.key)
			_, onRow, err := m.client.rowsIn(record, w.key).find(ctx, m.name, id)
			return onRow && strings.HasPrefix(recorded, tag), err
		},
	})
	receipt.RowID = id
	return receipt, err
}

func applyTextSteps(text []rune, steps []TextStep) ([]rune, error) {
	plain := make([]textedit.Step, len(steps))
	for i, step := range steps {
		plain[i] = textedit.Step(step)
	}
	return textedit.Apply(text, plain)
}

// patchedWithEdits applies a patch to a row, and works out the values that its text and counter edits lead to.
func patchedWithEdits(row, patch json.RawMessage) json.RawMessage {
	if !rowjson.HasOperation(patch) {
		return rowjson.Patched(row, patch)
	}
	var stored, changes map[string]json.RawMessage
	_ = json.Unmarshal(row, &stored) // both are objects
	_ = json.Unmarshal(patch, &changes)
	for name, value := range changes {
		if rowjson.IsOperation(value) {
			changes[name] = editedValue(stored[name], value)
		}
	}
	plain, _ := json.Marshal(changes) // every part is valid JSON
	return rowjson.Patched(row, plain)
}

// editedValue leaves the value as it was if the edit does not fit it. The server then refuses the edit, or merges it.
func editedValue(stored, operation json.RawMessage) json.RawMessage {
	var (
		edit struct {
			Increment *fieldEdit[int64]      `json:"$increment"`
			Text      *fieldEdit[[]TextStep] `json:"$text"`
		}
		count int64
		text  string
	)
	switch err := json.Unmarshal(operation, &edit); {
	case err != nil:
	case edit.Increment != nil && json.Unmarshal(stored, &count) == nil:
		return strconv.AppendInt(nil, count+edit.Increment.Operation, 10)
	case edit.Text != nil && json.Unmarshal(stored, &text) == nil:
		if edited, err := applyTextSteps([]rune(text), edit.Text.Operation); err == nil {
			stored, _ = json.Marshal(string(edited)) // a string always encodes
		}
	}
	return stored
}
