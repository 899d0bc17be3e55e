package ablo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/textedit"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Increment adds an amount, which may be negative, to a counter. It never
// conflicts with other writers' increments. Its outcomes and keys are those of
// [Model.Modify]. It needs Ablo 0.67 and Ablo's own storage, and otherwise gives [ErrNotFound] or a refusal.
// An amount that would take the counter past its Go type is refused, though concurrent or queued
// increments can pass it together.
func (m *Model[T]) Increment(ctx context.Context, id string, counter *CounterField[T], amount int64, opts ...WriteOption) (Receipt, error) {
	return m.core.increment(ctx, id, cmp.Or(counter, new(CounterField[T])).Name(), amount, opts)
}

func (m *anyModel) increment(ctx context.Context, id, name string, amount int64, opts []WriteOption) (Receipt, error) {
	return m.editField(ctx, id, name, editTag(name, amount), collect(opts), func(editID string, side CallOption) (Fields, error) {
		history, err := m.counterHistory(ctx, id, name, []CallOption{side})
		edit := textedit.Edit[int64]{ID: editID, Epoch: history.Base.Epoch, BaseVersion: history.Base.Version + int64(len(history.Edits)), Operation: amount}
		if err != nil || amount == 0 {
			return nil, err
		}
		sum := history.Base.Value + amount
		for _, earlier := range history.Edits {
			sum += earlier.Operation
		}
		if _, err := m.shape.Update(id, Fields{name: sum}); err != nil {
			return nil, write.GiveUp(refusal.Invalid(err))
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
	o.Refuse(checkFunction(change == nil))
	return m.editField(ctx, id, name, editTag(name, 0), o, func(editID string, side CallOption) (Fields, error) {
		history, err := m.textHistory(ctx, id, name, []CallOption{side})
		if err != nil {
			return nil, err
		}
		old := []rune(history.Base.Value)
		for _, edit := range history.Edits {
			var steps []textedit.Step
			for _, step := range edit.Operation {
				steps = append(steps, textedit.Step(step))
			}
			if old, err = textedit.Apply(old, steps); err != nil {
				return nil, fmt.Errorf("ablo: the history of field %q of %s %q: %w", name, m.name, id, err)
			}
		}
		edited, err := change(string(old))
		if err != nil {
			return nil, write.GiveUp(err)
		}
		steps, err := textedit.Between(string(old), edited)
		if err != nil {
			return nil, refusal.Invalid(fmt.Errorf("field %q: %w", name, err))
		}
		edit := textedit.Edit[[]textedit.Step]{ID: editID, Epoch: history.Base.Epoch, BaseVersion: history.Base.Version + int64(len(history.Edits)), Operation: steps}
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
func (m *anyModel) editField(ctx context.Context, id, name, tag string, o options, build func(editID string, side CallOption) (Fields, error)) (Receipt, error) {
	o.Refuse(cmp.Or(m.checkRow(id), checkFieldName(name)))
	side := callOption(func(history *options) { history.Options = o.ForSideCall() })
	return receiptOf(m.client.writes.EditField(ctx, m.name, id, tag, o, func() (*write.Op, error) {
		edit, err := build(pipeline.NewKey(), side)
		if edit == nil {
			return nil, err
		}
		return new(m.updateOp(id, Fields{name: edit}).core), nil
	}))
}
