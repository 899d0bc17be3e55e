package ablo_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestValuesWithNULAreRefused(t *testing.T) {
	wantValueRefused(t, "text", "a\x00b", "NUL")
	wantValueRefused(t, "nested", map[string][]string{"k": {"\x00"}}, "NUL")
	wantValueRefused(t, "key", map[string]int{"\x00": 1}, "NUL")
	wantValueRefused(t, "raw", json.RawMessage(`{"k":"\\\u0000"}`), "NUL")
	wantValueRefused(t, "own text", ownText{"\x00"}, "NUL")
	wantValueStored(t, "only spelled out", `\u0000`, `"\\u0000"`)

	onWire(t, "elsewhere", nil, func(w *wire) {
		ctx, set := w.Context(), ablo.Fields{"count": 1}
		for way, err := range map[string]error{
			"new id":     errOnly(w.tasks.Create(ctx, wireTask{ID: "a\x00"})),
			"id":         errOnly(w.tasks.Update(ctx, "a\x00", set)),
			"deleted id": errOnly(w.client.Commit(ctx, []ablo.Op{w.tasks.DeleteOp("a\x00")})),
			"read id":    errOnly(w.tasks.Get(ctx, "a\x00")),
			"claimed id": errOnly(w.tasks.Claim(ctx, "a\x00")),
			"name":       errOnly(w.tasks.Update(ctx, "t1", ablo.Fields{"a\x00": 1})),
			"where":      errOnly(w.client.Commit(ctx, []ablo.Op{w.tasks.UpdateOp("t1", set).Where(ablo.Fields{"status": "\x00"})})),
			"operand":    errOnly(w.tasks.List(ctx, ablo.Query{Where: []ablo.Clause{ablo.In("status", "a", "\x00")}})),
			"pattern":    errOnly(w.tasks.List(ctx, ablo.Query{Where: []ablo.Clause{ablo.Like("status", "\x00%")}})),
			"key":        errOnly(w.tasks.Update(ctx, "t1", set, ablo.IdempotencyKey("a\x00"))),
		} {
			if !errors.Is(err, ablo.ErrInvalid) {
				w.Errorf("%s: got %v, want ErrInvalid", way, err)
			}
		}
	})

	history := wireReply(200, `{"base":{"epoch":"e","version":0,"value":"a"},"edits":[]}`)
	onWire(t, "text edit", wireScript{history}, func(w *wire) {
		status := ablo.TextFieldOf(func(t *wireTask) *string { return &t.Status })
		_, err := w.tasks.EditText(w.Context(), "t1", status, func(old string) (string, error) { return old + "\x00", nil })
		w.wantMention(err, "NUL")
		w.equal("requests", len(w.requests()), 1)
	})
}

func TestValuesInAYearThatTheDatabaseLacksAreRefused(t *testing.T) {
	const why = "years 1 to 9999"
	last := time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
	wantValueRefused(t, "year 0", time.Date(0, 6, 1, 0, 0, 0, 0, time.UTC), why)
	wantValueRefused(t, "year 0 in UTC", time.Date(1, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600)).Add(time.Second), why)
	wantValueRefused(t, "rounds up", &last, why)
	wantValueRefused(t, "10000 in UTC", time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -2*3600)), why)
	wantValueRefused(t, "as text", "9999-12-31T23:59:59.9999999Z", why)
	wantValueRefused(t, "raw", json.RawMessage(`"0000-01-01 00:00:00"`), why)
	wantValueStored(t, "the last millisecond", last.Truncate(time.Millisecond), `"9999-12-31T23:59:59.999Z"`)
	wantValueStored(t, "inside JSON", map[string]time.Time{"until": last}, `{"until":"9999-12-31T23:59:59.999999999Z"}`)

	onWire(t, "compared", nil, func(w *wire) {
		w.wantMention(errOnly(w.tasks.List(w.Context(), ablo.Query{Where: []ablo.Clause{ablo.Lt("at", last)}})), why)
		guarded := w.tasks.UpdateOp("t1", ablo.Fields{"count": 1}).Where(ablo.Fields{"at": last})
		w.wantMention(errOnly(w.client.Commit(w.Context(), []ablo.Op{guarded})), why)
	})
}

// maybe is an optional value that decodes itself.
type maybe[V any] struct{ value V }

func (m maybe[V]) MarshalJSON() ([]byte, error)     { return json.Marshal(m.value) }
func (m *maybe[V]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &m.value) }

// wantColumnRead takes "" for a value that must not fit.
func wantColumnRead[V any](t *testing.T, stored, want string) {
	t.Helper()
	onWire(t, fmt.Sprintf("%s as %T", stored, *new(V)), wireScript{wireRow(`{"id":"r1","value":`+stored+`}`, 7)}, func(w *wire) {
		row, err := ablo.NewModel[holding[V]](w.client, "rows").Get(w.Context(), "r1")
		if want == "" {
			w.equal("field", wireErrorAs[*ablo.RowError](w, err).Field, "value")
			return
		}
		got, _ := json.Marshal(row.Data.Value)
		w.wantErr(err, nil)
		w.equal("value", string(got), want)
	})
}

func TestValuesReadNumbersThatComeAsText(t *testing.T) {
	type cents int64
	wantColumnRead[float64](t, `"19.99"`, "19.99")
	wantColumnRead[*float64](t, `"-19.9900"`, "-19.99")
	wantColumnRead[float32](t, `"19.99"`, "19.99")
	wantColumnRead[cents](t, `"1200.00"`, "1200")
	wantColumnRead[uint8](t, `"0.00"`, "0")
	wantColumnRead[int64](t, `"9007199254740993"`, "9007199254740993")
	wantColumnRead[[]int](t, `["10",2]`, "[10,2]")
	wantColumnRead[maybe[float64]](t, `"19.99"`, "19.99")
	wantColumnRead[json.Number](t, `"12345678901234.5678"`, "12345678901234.5678")
	wantColumnRead[any](t, `"19.90"`, `"19.90"`)
	wantColumnRead[time.Time](t, `"2027-01-02 00:00:00.123456"`, `"2027-01-02T00:00:00.123456Z"`)

	for _, stored := range []string{`"9007199254740993"`, `"12345678901234.5678"`, `"1e-400"`, `"NaN"`, `""`, `"007"`, `"1 "`, `"1,5"`} {
		wantColumnRead[float64](t, stored, "")
	}
	wantColumnRead[maybe[float64]](t, `"9007199254740993"`, "")
	wantColumnRead[float32](t, `"16777217"`, "")
	wantColumnRead[int](t, `"19.99"`, "")
	wantColumnRead[uint8](t, `"256"`, "")
}

type pricedRow struct {
	ID    string    `json:"id"`
	Price float64   `json:"price"`
	At    time.Time `json:"at"`
	Seen  time.Time `json:"seen"`
	Lines []struct {
		Name string `json:"name"`
		SKU  string `json:"sku"`
		Qty  int    `json:"qty"`
	} `json:"lines"`
}

const pricedJSON = `{"id":"r1","price":"19.90","at":"2027-01-02 00:00:00","seen":"2027-01-02T00:00:00.120Z",` +
	`"lines":[{"name":"a","sku":"s","qty":"1"}],"organizationId":"org1","createdAt":"2027-01-01T00:00:00.123Z"}`

func TestModifySendsNothingOfWhatTheDatabaseRespelled(t *testing.T) {
	script := wireScript{wireRow(pricedJSON, 7), wireReceipt("confirmed", 8, "")}
	wantData := func(w *wire, err error, want string) {
		w.Helper()
		w.wantErr(err, nil)
		if sent := w.requests()[1].body; !strings.Contains(sent, `"data":`+want) {
			w.Errorf("sent %s, want the data %s", sent, want)
		}
	}
	onWire(t, "struct", script, func(w *wire) {
		row, err := ablo.NewModel[pricedRow](w.client, "rows").Modify(w.Context(), "r1", func(r *pricedRow) error {
			r.Lines[0].Name = "b"
			return nil
		})
		wantData(w, err, `{"lines":[{"name":"b","sku":"s","qty":"1"}]}`)
		w.equal("price", row.Data.Price, 19.9)
	})
	onWire(t, "Fields", script, func(w *wire) {
		_, err := ablo.NewModel[ablo.Fields](w.client, "rows").Modify(w.Context(), "r1", func(f *ablo.Fields) error {
			(*f)["price"] = 20
			return nil
		})
		wantData(w, err, `{"price":20}`)
	})
	onWire(t, "a new map would clear the undeclared columns", script, func(w *wire) {
		_, err := ablo.NewModel[ablo.Fields](w.client, "rows").Modify(w.Context(), "r1", func(f *ablo.Fields) error {
			*f = ablo.Fields{"id": "r1", "price": 20}
			return nil
		})
		w.wantMention(err, "organizationId")
	})
	onWire(t, "an update may not use those spellings", nil, func(w *wire) {
		rows := ablo.NewModel[pricedRow](w.client, "rows")
		w.wantMention(errOnly(rows.Update(w.Context(), "r1", ablo.Fields{"price": "19.99"})), `"price"`)
		w.wantMention(errOnly(rows.Update(w.Context(), "r1", ablo.Fields{"at": "2027-01-02 00:00:00"})), `"at"`)
	})
}

func TestValuesOfAConnectedDatabaseSurviveEachWayOfModifying(t *testing.T) {
	type order struct {
		Price float64   `json:"price"`
		Count int       `json:"count"`
		At    time.Time `json:"at"`
	}
	schema := ablotest.WithSchema(ablotest.Model{Key: "rows", Fields: map[string]ablotest.Field{
		"price": {Type: "number"}, "count": {Type: "number"}, "at": {Type: "date"},
	}})
	for way, modify := range modifyWays[order]() {
		t.Run(way, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second), schema)
				sim.Seed("rows", rowOf(t, `"price":19.99,"count":1,"at":"2027-01-02T00:00:00.123456Z"`))
				if err := modify(t.Context(), sim.Client(), func(o *order) { o.Count += int(o.Price) }); err != nil {
					t.Fatal(err)
				}
				if got := fmt.Sprint(sim.Rows("rows")); got != "[map[at:2027-01-02T00:00:00.123456Z count:20 id:r1 price:19.99]]" {
					t.Errorf("stored %s", got)
				}
				rows := ablo.NewModel[order](sim.Client(), "rows")
				page, err := rows.List(t.Context(), ablo.Query{})
				if err != nil || len(page.Rows) != 1 || page.Rows[0].Data.Count != 20 {
					t.Errorf("listed %+v, %v", page, err)
				}
				for event, err := range rows.Watch(t.Context(), ablo.FromBeginning()) {
					if err != nil || event.After.Price != 19.99 {
						t.Errorf("watched %+v, %v", event, err)
					}
					break
				}
			})
		})
	}
}

// pickyRow reads its count from text, and has an objection of its own.
type pickyRow struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

func (p *pickyRow) UnmarshalJSON(data []byte) error {
	var row struct {
		Count string
		At    time.Time
		Bad   bool
	}
	if err := json.Unmarshal(data, &row); err != nil {
		return err
	}
	if row.Bad {
		return errors.New("a bad row")
	}
	*p = pickyRow{len(row.Count), row.At}
	return nil
}

func TestRowErrorGivesTheCauseOfTheFieldThatItNames(t *testing.T) {
	onWire(t, "two faults", wireScript{wireRow(`{"id":"r1","price":true,"at":"soon"}`, 7)}, func(w *wire) {
		bad := wireErrorAs[*ablo.RowError](w, errOnly(ablo.NewModel[pricedRow](w.client, "rows").Get(w.Context(), "r1")))
		if bad.Field != "price" || !strings.Contains(bad.Err.Error(), "bool") {
			w.Errorf("got %v", bad)
		}
	})
	onWire(t, "own decoder", wireScript{wireRow(`{"count":"many","bad":true}`, 7)}, func(w *wire) {
		bad := wireErrorAs[*ablo.RowError](w, errOnly(ablo.NewModel[pickyRow](w.client, "rows").Get(w.Context(), "r1")))
		if bad.Field != "" || bad.Err.Error() != "a bad row" {
			w.Errorf("got %v", bad)
		}
	})
	wantColumnRead[pickyRow](t, `{"count":"10","at":"2027-01-02"}`, `{"count":2,"at":"2027-01-02T00:00:00Z"}`)
}

func TestClausesOnRespelledValuesAreJudgedRightlyOrLeftToTheServer(t *testing.T) {
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for i, c := range []struct {
		stored string
		clause ablo.Clause
		want   ablo.Verdict
	}{
		{"19.90", ablo.Eq("v", 19.9), ablo.AskServer},
		{"10", ablo.Gt("v", 9), ablo.AskServer},
		{"19.90", ablo.Eq("v", "19.9"), ablo.AskServer},
		{"19.90", ablo.NotIn("v", "19.9"), ablo.AskServer},
		{"19.90", ablo.Eq("v", "19.90"), ablo.Match},
		{"19.90", ablo.Eq("v", "20"), ablo.NoMatch},
		{"2027-01-02 00:00:00", ablo.Eq("v", day), ablo.AskServer},
		{"2027-01-02 00:00:00", ablo.Ne("v", "2027-01-02T00:00:00+02:00"), ablo.AskServer},
		{"2027-01-02 00:00:00", ablo.Lt("v", day), ablo.AskServer},
		{"2027-01-02 00:00:00", ablo.Eq("v", day.AddDate(0, 1, 0)), ablo.NoMatch},
		{"2027-01-02T00:00:00.123Z", ablo.Eq("v", day.Add(123456*time.Microsecond)), ablo.AskServer},
		{"2027-01-02T00:00:00.123Z", ablo.Eq("v", day.Add(123*time.Millisecond)), ablo.AskServer},
		{"2027-01-02", ablo.Eq("v", "2027-01-02"), ablo.Match},
	} {
		if got := (ablo.Query{Where: []ablo.Clause{c.clause}}).TestRow(fmt.Appendf(nil, `{"v":%q}`, c.stored)); got != c.want {
			t.Errorf("case %d, %s: got verdict %d, want %d", i, c.stored, got, c.want)
		}
	}
}
