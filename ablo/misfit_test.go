package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// withMisfits stores counters a to f, of which b and e do not fit the type.
func withMisfits(t *testing.T, test func(*testing.T, *ablotest.Server)) {
	t.Helper()
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		loose := ablo.NewModel[ablo.Fields](sim.Client(), "counters")
		for i, count := range []any{1, "x", 3, 4, 5.5, 6} {
			if _, err := loose.Create(t.Context(), ablo.Fields{"id": "abcdef"[i : i+1], "count": count}); err != nil {
				t.Fatal(err)
			}
		}
		test(t, sim)
	})
}

// misfitsIn spells each RowError in err's tree as "!id".
func misfitsIn(t *testing.T, err error) (ids string) {
	t.Helper()
	switch e := err.(type) { //nolint:errorlint // errors.As would stop at the first
	case nil:
	case *ablo.RowError:
		if e.Model != "counters" || e.Field != "count" || e.Err == nil {
			t.Errorf("got %#v, which reads %q", *e, e)
		}
		return "!" + e.ID
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			ids += misfitsIn(t, inner)
		}
	default:
		if ids = misfitsIn(t, errors.Unwrap(err)); ids == "" {
			return fmt.Sprintf("(%v)", err)
		}
	}
	return ids
}

func spellRows(t *testing.T, rows []ablo.Row[counter], err error) (ids string) {
	t.Helper()
	for _, row := range rows {
		if ids += row.ID; row.Data != (counter{row.ID, int(row.ID[0]-'a') + 1}) {
			t.Errorf("got the row %+v", row)
		}
	}
	return ids + misfitsIn(t, err)
}

func TestMisfitIsYieldedInPlaceByAll(t *testing.T) {
	withMisfits(t, func(t *testing.T, sim *ablotest.Server) {
		keepAll := func(counter) bool { return true }
		for _, c := range []struct {
			q    ablo.Query
			keep func(counter) bool
			want string
		}{
			{ablo.Query{}, nil, "a!bcd!ef"},
			{ablo.Query{PageSize: 1}, nil, "a!bcd!ef"},
			{ablo.Query{PageSize: 2, Desc: true}, nil, "f!edc!ba"},
			{ablo.Query{Limit: 3}, nil, "a!bc"},
			{ablo.Query{Offset: 2, Limit: 2}, nil, "cd"},
			{ablo.Query{Offset: 1, Limit: 1}, nil, "!b"},
			{ablo.Query{Limit: 3}, keepAll, "a!bcd"},
			{ablo.Query{}, func(c counter) bool { return c.Count > 3 }, "!bd!ef"},
		} {
			c.q.OrderBy = "id"
			var got strings.Builder
			for row, err := range counters(sim).Filter(c.keep).All(t.Context(), c.q) {
				if err == nil {
					got.WriteString(spellRows(t, []ablo.Row[counter]{row}, nil))
					continue
				}
				got.WriteString(misfitsIn(t, err))
				if misfitsIn(t, err) != "!"+row.ID || row.Stamp == 0 || row.Data != (counter{}) {
					t.Errorf("%+v came beside %v", row, err)
				}
			}
			if got.String() != c.want {
				t.Errorf("%+v, filtered %t: got %s, want %s", c.q, c.keep != nil, &got, c.want)
			}
		}
	})
}

func TestMisfitLetsALoopStop(t *testing.T) {
	withMisfits(t, func(t *testing.T, sim *ablotest.Server) {
		got := ""
		for row, err := range counters(sim).All(t.Context(), ablo.Query{OrderBy: "id"}) {
			if got += row.ID; err != nil {
				break
			}
		}
		if got != "ab" {
			t.Errorf("got %s", got)
		}
	})
}

func TestMisfitComesBesideTheGoodRows(t *testing.T) {
	withMisfits(t, func(t *testing.T, sim *ablotest.Server) {
		want := func(call, got, want string) {
			t.Helper()
			if got != want {
				t.Errorf("%s gave %s, want %s", call, got, want)
			}
		}
		page, err := counters(sim).List(t.Context(), ablo.Query{OrderBy: "id", PageSize: 3})
		want("List", spellRows(t, page.Rows, err), "ac!b")
		page, err = counters(sim).List(t.Context(), ablo.Query{OrderBy: "id", Cursor: page.NextCursor})
		want("List from its cursor", spellRows(t, page.Rows, err), "df!e")
		page, err = counters(sim).List(t.Context(), ablo.Query{OrderBy: "id", PageSize: 2, Limit: 5})
		want("List over pages", spellRows(t, page.Rows, err), "acd!b!e")

		var pages []string
		for page, err := range counters(sim).Pages(t.Context(), ablo.Query{OrderBy: "id", PageSize: 2}) {
			pages = append(pages, spellRows(t, page.Rows, err))
		}
		want("Pages", strings.Join(pages, " "), "a!b cd f!e")

		rows, missing, err := counters(sim).GetMany(t.Context(), []string{"f", "e", "z", "b", "a"})
		want("GetMany", fmt.Sprint(spellRows(t, rows, err), missing), "fa!e!b[z]")
	})
}

func TestMisfitIsNamedByCallsOnOneRow(t *testing.T) {
	withMisfits(t, func(t *testing.T, sim *ablotest.Server) {
		ctx, client := t.Context(), sim.Client()
		model := ablo.NewModel[counter](client, "counters")
		inTx := func(work func(ablo.TxModel[counter]) error) error {
			return errOnly(client.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return work(model.In(tx)) }))
		}
		for call, err := range map[string]error{
			"Get":       errOnly(model.Get(ctx, "b")),
			"Modify":    errOnly(model.Modify(ctx, "b", increment)),
			"Claim":     errOnly(model.Claim(ctx, "b")),
			"Tx.Get":    inTx(func(m ablo.TxModel[counter]) error { return errOnly(m.Get(ctx, "b")) }),
			"Tx.Modify": inTx(func(m ablo.TxModel[counter]) error { return m.Modify(ctx, "b", increment) }),
		} {
			if got := misfitsIn(t, err); got != "!b" || errors.Is(err, ablo.ErrOutcomeUnknown) {
				t.Errorf("%s gave %v", call, err)
			}
		}
		if row, _ := sim.Row("counters", "b"); row["count"] != "x" || len(sim.AllHolders()) > 0 {
			t.Errorf("the row is %v, held by %v", row, sim.AllHolders())
		}
	})
}

func TestMisfitEndsAWatch(t *testing.T) {
	withMisfits(t, func(t *testing.T, sim *ablotest.Server) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := ablo.FromBeginning()
		for _, want := range []string{"ab!b", "cde!e"} {
			got := ""
			for event, err := range counters(sim).Watch(ctx, start) {
				got, start = got+event.RowID+misfitsIn(t, err), ablo.AfterCursor(event.Cursor)
			}
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestMisfitNamesTheFieldAtFault(t *testing.T) {
	for members, want := range map[string]string{
		`"extras":{"due":"soon"}`:                      "due",
		`"extras":{"due":"2027-01-02","n":"x"}`:        "n",
		`"items":[{"sku":"A"},{"sku":"B","qty":true}]`: "qty",
	} {
		sim := ablotest.New()
		sim.Seed("rows", rowOf(t, members))
		_, err := ablo.NewModel[basket](sim.Client(), "rows").Get(t.Context(), "r1")
		top := strings.Split(members, `"`)[1]
		misfit, ok := errors.AsType[*ablo.RowError](err)
		if !ok || misfit.ID != "r1" || !strings.HasPrefix(misfit.Field, top) || !strings.HasSuffix(misfit.Field, want) {
			t.Errorf("%s gave %v, want a path from %s to %s", members, err, top, want)
		} else if !strings.Contains(err.Error(), "r1") || !strings.Contains(err.Error(), misfit.Field) {
			t.Errorf("%q does not name the row and the field", err)
		}
	}
}
