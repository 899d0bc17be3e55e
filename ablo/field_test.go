package ablo_test

import (
	"encoding/json"
	"math/big"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

type mood string

func (m mood) Valid() bool { return m == "calm" }

type stamped struct {
	Seq int64 `json:"seq,string"`
}

type person struct {
	stamped
	ID    string                 `json:"id"`
	Name  string                 `json:"name"`
	Age   *int                   `json:"age"`
	Total *big.Float             `json:"total"`
	Mood  mood                   `json:"mood"`
	Extra json.RawMessage        `json:"extra"`
	Home  *struct{ City string } `json:"home"`
}

var (
	personName  = ablo.FieldOf(func(p *person) *string { return &p.Name })
	personSeq   = ablo.ScalarFieldOf(func(p *person) *int64 { return &p.Seq })
	personAge   = ablo.OptionalScalarFieldOf(func(p *person) **int { return &p.Age })
	personMood  = ablo.ScalarFieldOf(func(p *person) *mood { return &p.Mood })
	personExtra = ablo.JSONFieldOf(func(p *person) *json.RawMessage { return &p.Extra })
)

func TestWireTypedFields(t *testing.T) {
	onWire(t, "a patch", wireScript{wireConfirmed}, func(w *wire) {
		people := ablo.NewModel[person](w.client, "people")
		_, err := people.Update(w.Context(), "p", people.Patch(personName.Set("Ann"), personSeq.Set(7), personAge.Clear(), personMood.Set("calm")), ablo.IdempotencyKey("k"))
		w.wantErr(err, nil)
		w.wantSent(`PATCH /api/v1/models/people/p {"data":{"age":null,"mood":"calm","name":"Ann","seq":"7"},"idempotencyKey":"k"}`)
	})
	onWire(t, "clauses", wireScript{wireReply(200, `{"data":[],"has_more":false}`)}, func(w *wire) {
		where := []ablo.Clause{personName.Like("A%"), personAge.Ge(18), personAge.IsNotNull(), personMood.In("calm"), ablo.IDFieldOf[person]().Ne("p")}
		_, err := ablo.NewModel[person](w.client, "people").List(w.Context(), ablo.Query{Where: where, OrderBy: personAge.Name()})
		w.wantErr(err, nil)
		query := w.requests()[0].URL.Query()
		var clauses any
		w.wantErr(json.Unmarshal([]byte(query.Get("where")), &clauses), nil)
		w.equal("query", []any{clauses, query.Get("order_by")}, "[[[name LIKE A%] [age >= 18] [age IS NOT <nil>] [mood IN [calm]] [id != p]] age]")
	})
	onWire(t, "mistakes that compile", nil, func(w *wire) {
		people := ablo.NewModel[person](w.client, "people")
		nested := ablo.FieldOf(func(p *person) *string { return &p.Home.City })
		for mention, patch := range map[string]ablo.Fields{
			`"clam" is not a valid`: people.Patch(personMood.Set("clam")),
			"twice":                 people.Patch(personAge.Set(1), personAge.Clear()),
			"required":              people.Patch(personExtra.Set(nil)),
			"no top-level field":    people.Patch(nested.Set("Rome")),
			"zero value":            people.Patch(ablo.Assignment[person]{}),
		} {
			_, err := people.Update(w.Context(), "p", patch)
			w.wantErr(err, ablo.ErrInvalid)
			w.wantMention(err, mention)
		}
		for _, q := range []ablo.Query{
			{Where: []ablo.Clause{personMood.In("calm", "clam")}}, {Where: []ablo.Clause{noteViews.Gt(1)}},
			{OrderBy: personSeq.Name()}, {OrderBy: "total"}, {OrderBy: "Name"},
			{Where: []ablo.Clause{ablo.Gt("total", "9")}}, {OrderBy: nested.Name()},
		} {
			_, err := people.List(w.Context(), q)
			w.wantErr(err, ablo.ErrInvalid)
		}
	})
}
