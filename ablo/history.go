package ablo

import (
	"context"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/textedit"
)

type (
	// CounterHistory is a counter's Base (Epoch, Version and Value) and the Edits since, oldest first.
	CounterHistory = api.CounterHistory
	// CounterEdit is an accepted increment: ID, Epoch, the Version it made, and in Operation the amount.
	CounterEdit = api.CounterEdit
)

// TextHistory is a checkpoint of a text field and the edits since, oldest first.
type TextHistory struct {
	// Base has the Epoch, Version and Value of the checkpoint.
	Base  api.TextBase `json:"base"`
	Edits []TextEdit   `json:"edits"`
}

// TextEdit is an accepted edit, with its ID, Epoch and the Version that it made.
type TextEdit struct {
	api.TextEdit
	// Operation walks the text from its start.
	Operation []TextStep `json:"operation"`
}

// TextStep keeps, inserts or deletes text. Counts are of Unicode code points.
type TextStep struct {
	Keep   int
	Insert string
	Delete int
	// Deleted is the text that Delete counts, if the edit named it.
	Deleted string
}

// UnmarshalJSON reads a step as Ablo writes it.
func (s *TextStep) UnmarshalJSON(data []byte) error { return (*textedit.Step)(s).UnmarshalJSON(data) }

// MarshalJSON writes a step as Ablo reads it.
func (s TextStep) MarshalJSON() ([]byte, error) { return textedit.Step(s).MarshalJSON() }

// TextHistory reads the kept edits of a field that the schema declares as text.
// A missing row gives [ErrNotFound], and so does a server before 0.67.
func (m *Model[T]) TextHistory(ctx context.Context, id, field string, opts ...CallOption) (TextHistory, error) {
	return m.core.textHistory(ctx, id, field, opts)
}

func (m *anyModel) textHistory(ctx context.Context, id, field string, opts []CallOption) (TextHistory, error) {
	o := collect(opts)
	req := m.onField(built(api.NewGetModelTextHistoryRequest(m.client.pipe.Server(), m.name, id, field)), id, field)
	history, _, err := fetch(ctx, m.client.pipe, req, &o.Options, func(h *TextHistory) bool { return h.Base.Epoch != "" })
	return history, err
}

// CounterHistory is [Model.TextHistory] for a field that the schema declares as a counter.
func (m *Model[T]) CounterHistory(ctx context.Context, id, field string, opts ...CallOption) (CounterHistory, error) {
	return m.core.counterHistory(ctx, id, field, opts)
}

func (m *anyModel) counterHistory(ctx context.Context, id, field string, opts []CallOption) (CounterHistory, error) {
	o := collect(opts)
	req := m.onField(built(api.NewGetModelCounterHistoryRequest(m.client.pipe.Server(), m.name, id, field)), id, field)
	history, _, err := fetch(ctx, m.client.pipe, req, &o.Options, func(h *CounterHistory) bool { return h.Base.Epoch != "" })
	return history, err
}

func (m *anyModel) onField(r request, id, field string) request {
	return m.onRow(r.Checking("field name", field), id)
}
