package ablo_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// splitRow reads tags from "a,b" and would write them as a list. It never reads Skipped.
type splitRow struct {
	Title   string   `json:"title"`
	Tags    []string `json:"tags"`
	Skipped string   `json:"skipped"`
}

func (r *splitRow) UnmarshalJSON(data []byte) error {
	var wire struct{ Title, Tags string }
	err := json.Unmarshal(data, &wire)
	r.Title, r.Tags = wire.Title, strings.Split(wire.Tags, ",")
	return err
}

func TestWriteThatItsOwnTypeWouldMisreadIsRefused(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("rows", ablo.Fields{"id": "a", "title": "old", "tags": "x,y", "skipped": "kept"})
	rows := ablo.NewModel[splitRow](sim.Client(), "rows")
	modify := func(change func(*splitRow)) error {
		_, err := rows.Modify(t.Context(), "a", func(r *splitRow) error { change(r); return nil })
		return err
	}
	_, updateErr := rows.Update(t.Context(), "a", ablo.Fields{"tags": []string{"z"}})
	for name, err := range map[string]error{
		"Update":        updateErr,
		"other form":    modify(func(r *splitRow) { r.Tags = append(r.Tags, "z") }),
		"skipped field": modify(func(r *splitRow) { r.Skipped += "+" }),
	} {
		if !errors.Is(err, ablo.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
	err := modify(func(r *splitRow) { r.Title = "new" })
	if stored, _ := sim.Row("rows", "a"); err != nil || stored["title"] != "new" || stored["tags"] != "x,y" || stored["skipped"] != "kept" {
		t.Errorf("stored %v, %v", stored, err)
	}
}

func TestRawEventHasOneID(t *testing.T) {
	rows := ablo.NewModel[json.RawMessage](ablotest.New().Client(), "rows")
	for _, data := range []string{`{"id":"a","n":1}`, `{"n":1}`} {
		change := ablo.Change{Model: "rows", RowID: "a", Op: ablo.ChangeUpdate, Data: json.RawMessage(data)}
		if event, _, err := rows.Event(t.Context(), change); err != nil || string(*event.After) != `{"id":"a","n":1}` {
			t.Errorf("%s: %+v, %v", data, event, err)
		}
	}
}

func TestFieldOfAPointerRowWorksAndRefusesAPatternOnQuotedText(t *testing.T) {
	type row struct {
		Code string `json:"code,string"`
	}
	sim := ablotest.New()
	sim.Seed("rows", ablo.Fields{"id": "a", "code": `"ab"`})
	rows, code := ablo.NewModel[*row](sim.Client(), "rows"), ablo.FieldOf(func(r **row) *string { return &(*r).Code })
	if page, err := rows.List(t.Context(), ablo.Query{Where: []ablo.Clause{code.Eq("ab")}}); err != nil || len(page.Rows) != 1 {
		t.Errorf("Eq: %+v, %v", page, err)
	}
	if _, err := rows.List(t.Context(), ablo.Query{Where: []ablo.Clause{code.Like("a%")}}); !errors.Is(err, ablo.ErrInvalid) {
		t.Errorf("Like: %v", err)
	}
}
