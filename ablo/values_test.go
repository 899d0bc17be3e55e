package ablo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// holding is a row with one field under test.
type holding[V any] struct {
	ID    string `json:"id"`
	Value V      `json:"value"`
	Count int    `json:"count,omitempty"`
}

type valueWrite func(context.Context, *ablo.Client) error

// createWays are the calls that create row r1 with a value.
func createWays[V any](value V) map[string]valueWrite {
	row := holding[V]{ID: "r1", Value: value}
	model := func(c *ablo.Client) *ablo.Model[holding[V]] { return ablo.NewModel[holding[V]](c, "rows") }
	return map[string]valueWrite{
		"Create": func(ctx context.Context, c *ablo.Client) error { return errOnly(model(c).Create(ctx, row)) },
		"CreateOp": func(ctx context.Context, c *ablo.Client) error {
			return errOnly(c.Commit(ctx, []ablo.Op{model(c).CreateOp(row)}))
		},
		"Tx.Create": func(ctx context.Context, c *ablo.Client) error {
			return errOnly(c.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return errOnly(model(c).In(tx).Create(row)) }))
		},
		"Import": func(ctx context.Context, c *ablo.Client) error {
			return errOnly(model(c).Import(ctx, "load", func(yield func(holding[V], error) bool) { yield(row, nil) }))
		},
	}
}

// updateWays are the calls that set fields of row r1 through a model of T.
func updateWays[T any](set ablo.Fields) map[string]valueWrite {
	model := func(c *ablo.Client) *ablo.Model[T] { return ablo.NewModel[T](c, "rows") }
	return map[string]valueWrite{
		"Update": func(ctx context.Context, c *ablo.Client) error { return errOnly(model(c).Update(ctx, "r1", set)) },
		"UpdateOp": func(ctx context.Context, c *ablo.Client) error {
			return errOnly(c.Commit(ctx, []ablo.Op{model(c).UpdateOp("r1", set)}))
		},
		"Tx.Update": func(ctx context.Context, c *ablo.Client) error {
			return errOnly(c.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return model(c).In(tx).Update("r1", set) }))
		},
		"Claim.Update": func(ctx context.Context, c *ablo.Client) error {
			return model(c).WithClaim(ctx, "r1", func(ctx context.Context, claim *ablo.Claim[T]) error { return errOnly(claim.Update(ctx, set)) })
		},
	}
}

// eachWrite runs each write on its own simulator, which holds an empty row r1 if seeded.
func eachWrite(t *testing.T, ways map[string]valueWrite, seeded bool, check func(*testing.T, *ablotest.Server, error)) {
	t.Helper()
	for way, write := range ways {
		t.Run(way, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := ablotest.New()
				if seeded {
					sim.Seed("rows", rowOf(t, ""))
				}
				check(t, sim, write(t.Context(), sim.Client()))
			})
		})
	}
}

func writeEveryWay[V any](t *testing.T, name string, value V, check func(*testing.T, *ablotest.Server, error)) {
	t.Helper()
	changes := updateWays[holding[V]](ablo.Fields{"value": value})
	for way, modify := range modifyWays[holding[V]]() {
		changes[way] = func(ctx context.Context, c *ablo.Client) error {
			return modify(ctx, c, func(row *holding[V]) { row.Value = value })
		}
	}
	t.Run(name, func(t *testing.T) {
		eachWrite(t, createWays(value), false, check)
		eachWrite(t, changes, true, check)
	})
}

func wantValueStored[V any](t *testing.T, name string, value V, want string) {
	t.Helper()
	writeEveryWay(t, name, value, func(t *testing.T, sim *ablotest.Server, err error) {
		if err != nil {
			t.Fatal(err)
		}
		wantStoredMembers(t, sim, `"value":`+want)
		if _, err := ablo.NewModel[holding[V]](sim.Client(), "rows").Get(t.Context(), "r1"); err != nil {
			t.Errorf("the row cannot be read back: %v", err)
		}
	})
}

func wantValueRefused[V any](t *testing.T, name string, value V, words ...string) {
	t.Helper()
	writeEveryWay(t, name, value, func(t *testing.T, sim *ablotest.Server, err error) {
		wantInvalidNaming(t, err, append(words, "value")...)
		if row, _ := sim.Row("rows", "r1"); len(row) > 1 {
			t.Errorf("stored %v", row)
		}
	})
}

// ownDecimal encodes itself as a bare number, as decimal libraries can.
type ownDecimal struct{ digits string }

func (d ownDecimal) MarshalJSON() ([]byte, error) {
	if d.digits == "" {
		return []byte("0"), nil
	}
	return []byte(d.digits), nil
}

func (d *ownDecimal) UnmarshalJSON(data []byte) error { d.digits = string(data); return nil }

func TestValuesThatADoubleHoldsAreStored(t *testing.T) {
	for _, f := range []float64{6.022e23, -6.022e23, 1e20, 1 << 53, math.MaxFloat64, math.SmallestNonzeroFloat64} {
		wantValueStored(t, fmt.Sprint(f), f, fmt.Sprint(f))
	}
	wantValueStored(t, "float32", float32(3e38), "3e38")
	wantValueStored[any](t, "nested floats", map[string]any{"a": []any{6.022e23, 1e20}}, `{"a":[6.022e23,1e20]}`)
	wantValueStored(t, "the largest integer", int64(1<<53-1), "9007199254740991")
	for _, n := range []json.Number{"0.1", "1.50", "6.022e23", "12345678901234.5"} {
		wantValueStored(t, "json.Number "+string(n), n, string(n))
	}
	wantValueStored(t, "raw", json.RawMessage(`{"a": [6.022E+23, "12345678901234.5678"]}`), `{"a":[6.022e23,"12345678901234.5678"]}`)
	wantValueStored(t, "decimal", ownDecimal{"19.99"}, "19.99")
}

func TestValuesThatADoubleWouldAlterAreRefused(t *testing.T) {
	wantValueRefused(t, "int64", int64(1<<53))
	wantValueRefused(t, "negative int64", int64(-(1<<53 + 1)))
	wantValueRefused(t, "uint64", uint64(math.MaxUint64))
	wantValueRefused[any](t, "an integer beside a float", []any{1e20, int64(1<<53 + 1)})
	for _, n := range []json.Number{"12345678901234.5678", "9007199254740993", "0.12345678901234567890123", "1e-400"} {
		wantValueRefused(t, "json.Number "+string(n), n)
	}
	wantValueRefused(t, "raw", json.RawMessage(`{"a": [12345678901234.5678]}`))
	wantValueRefused(t, "decimal", ownDecimal{"12345678901234.5678"})
}

type ownText struct{ text string }

func (o ownText) MarshalText() ([]byte, error)     { return []byte(o.text), nil }
func (o *ownText) UnmarshalText(data []byte) error { o.text = string(data); return nil }

func TestValuesWithTextThatIsNotUTF8AreRefused(t *testing.T) {
	const latin1 = "caf\xe9"
	wantValueRefused(t, "string", latin1, "UTF-8")
	wantValueRefused(t, "nested", []basketMember{{"ann"}, {latin1}}, "UTF-8")
	wantValueRefused(t, "map key", map[string]int{latin1: 1}, "UTF-8")
	wantValueRefused(t, "TextMarshaler", ownText{latin1}, "UTF-8")
	wantValueStored(t, "a replacement character on purpose", "caf\ufffd", `"caf\ufffd"`)
	wantValueStored(t, "bytes", []byte(latin1), `"Y2Fm6Q=="`)
}

func TestValuesWithASecretAreRefused(t *testing.T) {
	var secret ablo.Secret
	if err := json.Unmarshal([]byte(`"made-up"`), &secret); err != nil {
		t.Fatal(err)
	}
	wantValueRefused(t, "field", secret, "Reveal")
	wantValueRefused(t, "pointer", &secret, "Reveal")
	wantValueRefused[any](t, "nested", map[string]any{"keys": []any{secret}}, "Reveal")
	wantValueStored(t, "revealed", secret.Reveal(), `"made-up"`)
	wantValueStored(t, "text that looks redacted", "[redacted]", `"[redacted]"`)

	type login struct {
		Key  ablo.Secret `json:"key"`
		Uses int         `json:"uses"`
	}
	const stored = `"value":{"key":"old","uses":1}`
	checkEdits(t, []editCase[holding[login]]{
		{name: "untouched field", stored: stored, want: stored + `,"count":1`, edit: func(row *holding[login]) { row.Count++ }},
		{name: "untouched sibling", stored: stored, want: `"value":{"key":"old","uses":2}`, edit: func(row *holding[login]) { row.Value.Uses++ }},
		{name: "changed", stored: stored, refusal: []string{"key", "Reveal"}, edit: func(row *holding[login]) { row.Value.Key = secret }},
	})
}

func TestValuesBesideAnEditAreNotChecked(t *testing.T) {
	type sample struct {
		Atoms float64 `json:"atoms"`
		N     int     `json:"n"`
	}
	checkEdits(t, []editCase[holding[sample]]{{
		name: "large floats", stored: `"value":{"atoms":6.022e23,"unseen":1e300,"n":1}`, want: `"value":{"atoms":6.022e23,"unseen":1e300,"n":2}`,
		edit: func(row *holding[sample]) { row.Value.N++ },
	}})

	// Server.Row gives doubles, so only literal bytes show that every digit goes back.
	stored := wireRow(`{"id":"t1","value":{"n":1,"unseen":12345678901234.5678}}`, 7)
	onWire(t, "digits", wireScript{stored, wireConfirmed}, func(w *wire) {
		_, err := ablo.NewModel[holding[sample]](w.client, "tasks").Modify(w.Context(), "t1", func(row *holding[sample]) error { row.Value.N++; return nil })
		if err != nil {
			w.Fatal(err)
		}
		var sent struct {
			Data struct{ Value map[string]json.Number }
		}
		if err := json.Unmarshal([]byte(w.requests()[1].body), &sent); err != nil {
			w.Fatal(err)
		}
		w.equal("the value sent", sent.Data.Value, "map[n:2 unseen:12345678901234.5678]")
	})
}

func TestValuesInClauses(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("rows", holding[float64]{ID: "big", Value: 6.022e23}, holding[float64]{ID: "small", Value: 1})
	rows := ablo.NewModel[holding[float64]](sim.Client(), "rows")
	for i, clause := range []ablo.Clause{
		ablo.Eq("value", 6.022e23), ablo.Gt("value", 1e20), ablo.In("value", 2, 6.022e23), ablo.Ge("value", json.Number("6.022e23")),
	} {
		page, err := rows.List(t.Context(), ablo.Query{Where: []ablo.Clause{clause}})
		if err != nil || len(page.Rows) != 1 || page.Rows[0].ID != "big" {
			t.Errorf("clause %d gave %v and %v", i, page.Rows, err)
		}
	}
	var secret ablo.Secret
	if err := json.Unmarshal([]byte(`"made-up"`), &secret); err != nil {
		t.Fatal(err)
	}
	sent := sim.RequestCount()
	for _, value := range []any{int64(1<<53 + 1), json.Number("12345678901234.5678"), ownDecimal{"12345678901234.5678"}, math.Inf(1), "caf\xe9", secret} {
		for _, clause := range []ablo.Clause{ablo.Eq("value", value), ablo.In("value", value)} {
			wantInvalidNaming(t, errOnly(rows.List(t.Context(), ablo.Query{Where: []ablo.Clause{clause}})), "value")
		}
	}
	if sim.RequestCount() != sent {
		t.Errorf("%d refused clauses were sent", sim.RequestCount()-sent)
	}
}

func TestValuesInAnUpdateMustFitTheModel(t *testing.T) {
	type row = holding[basketExtras]
	for _, set := range []ablo.Fields{
		{"count": "x"}, {"count": 1.5}, {"count": []int{1}}, {"count": ablo.Fields{"n": 1}},
		{"value": "x"}, {"value": ablo.Fields{"n": "x"}}, {"value": ablo.Fields{"due": "soon"}},
	} {
		t.Run(fmt.Sprint("refuses ", set), func(t *testing.T) {
			eachWrite(t, updateWays[row](set), true, func(t *testing.T, sim *ablotest.Server, err error) {
				for field := range set {
					wantInvalidNaming(t, err, field)
				}
				wantStoredMembers(t, sim, "")
			})
		})
	}
	for _, set := range []ablo.Fields{
		{"count": 2.0}, {"count": nil}, {"unseen": "x"}, {"value": ablo.Fields{"due": "2027-01-02", "unseen": 1}},
	} {
		t.Run(fmt.Sprint("accepts ", set), func(t *testing.T) {
			eachWrite(t, updateWays[row](set), true, func(t *testing.T, sim *ablotest.Server, err error) {
				got, _ := sim.Row("rows", "r1")
				delete(got, "id")
				if err != nil || !reflect.DeepEqual(got, plainJSON(set)) {
					t.Errorf("stored %v, with error %v", got, err)
				}
			})
		})
	}
	for operator, set := range map[string]ablo.Fields{
		"$increment": {"count": ablo.Fields{"$increment": 1}},
		"$text":      {"status": ablo.Fields{"$text": []any{"a"}}},
	} {
		onWire(t, operator, wireScript{wireConfirmed}, func(w *wire) {
			if _, err := w.tasks.Update(w.Context(), "t1", set); err != nil {
				w.Fatal(err)
			}
			w.equal("requests", len(w.requests()), 1)
		})
	}
}

type datedRow struct {
	At     time.Time            `json:"at"`
	Maybe  *time.Time           `json:"maybe"`
	List   []time.Time          `json:"list"`
	ByKey  map[string]time.Time `json:"byKey"`
	Nested *basketExtras        `json:"nested"`
	Text   string               `json:"text"`
	Loose  any                  `json:"loose"`
}

func TestValuesReadPostgresDates(t *testing.T) {
	for text, want := range map[string]time.Time{
		"2026-07-21 00:00:00+00":           time.Date(2026, 7, 21, 0, 0, 0, 0, time.UTC),
		"2026-07-21 10:30:00.123456+05:30": time.Date(2026, 7, 21, 5, 0, 0, 123456000, time.UTC),
		"2026-07-21 10:30:00-08":           time.Date(2026, 7, 21, 18, 30, 0, 0, time.UTC),
		"2027-01-02":                       time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC),
		"2027-01-02 03:04:05":              time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC),
		"2026-07-21T00:00:00.000Z":         time.Date(2026, 7, 21, 0, 0, 0, 0, time.UTC),
	} {
		t.Run(text, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				members := `"at":%[1]q,"maybe":%[1]q,"list":[%[1]q],"byKey":{"k":%[1]q},"nested":{"due":%[1]q},"text":%[1]q,"loose":%[1]q`
				_, err := ablo.NewModel[ablo.Fields](sim.Client(), "rows").Create(t.Context(), rowOf(t, fmt.Sprintf(members, text)))
				if err != nil {
					t.Fatal(err)
				}
				for way, read := range datedReads(t.Context(), ablo.NewModel[datedRow](sim.Client(), "rows")) {
					row, err := read()
					if err != nil {
						t.Errorf("%s: %v", way, err)
						continue
					}
					times := []time.Time{row.At, *row.Maybe, row.List[0], row.ByKey["k"], row.Nested.Due}
					if slices.ContainsFunc(times, func(got time.Time) bool { return !got.Equal(want) }) || row.Text != text || row.Loose != text {
						t.Errorf("%s gave the times %v and the texts %q and %v", way, times, row.Text, row.Loose)
					}
				}
			})
		})
	}
}

// datedReads are the calls that read row r1, which is the only row and has had one change.
func datedReads(ctx context.Context, rows *ablo.Model[datedRow]) map[string]func() (datedRow, error) {
	errNoRow := errors.New("no row came")
	firstEvent := func() (ablo.Event[datedRow], error) {
		for event, err := range rows.Watch(ctx, ablo.FromBeginning()) {
			return event, err
		}
		return ablo.Event[datedRow]{}, errNoRow
	}
	return map[string]func() (datedRow, error){
		"Get": func() (datedRow, error) {
			row, err := rows.Get(ctx, "r1")
			return row.Data, err
		},
		"All": func() (datedRow, error) {
			for row, err := range rows.All(ctx, ablo.Query{}) {
				return row.Data, err
			}
			return datedRow{}, errNoRow
		},
		"GetMany": func() (datedRow, error) {
			found, _, err := rows.GetMany(ctx, []string{"r1"})
			if len(found) == 0 {
				return datedRow{}, errors.Join(errNoRow, err)
			}
			return found[0].Data, err
		},
		"Watch": func() (datedRow, error) {
			event, err := firstEvent()
			if err != nil {
				return datedRow{}, err
			}
			return *event.After, nil
		},
		"Event.Merge": func() (row datedRow, err error) {
			event, err := firstEvent()
			if err == nil {
				event.Op = ablo.ChangeUpdate // so that the fields are laid over row one by one
				err = event.Merge(&row)
			}
			return row, err
		},
	}
}
