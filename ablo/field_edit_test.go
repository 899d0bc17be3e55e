package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

type note struct {
	ID    string `json:"id"`
	Views int    `json:"views" ablo:"counter"`
	Body  string `json:"body" ablo:"text"`
	Title string `json:"title"`
}

var (
	noteViews = ablo.CounterFieldOf(func(n *note) *int { return &n.Views })
	noteBody  = ablo.TextFieldOf(func(n *note) *string { return &n.Body })
)

func onNote(t *testing.T, test func(*ablotest.Server, *ablo.Model[note])) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		sim := ablotest.New(ablotest.WithSchema(ablotest.Model{Key: "notes", Fields: map[string]ablotest.Field{
			"views": {Merge: "counter"}, "body": {Merge: "text"}, "title": {Type: "string"},
		}}))
		sim.Seed("notes", note{ID: "n", Body: "héllo 😀 world"})
		test(sim, ablo.NewModel[note](sim.Client(), "notes"))
	})
}

func storedNote(sim *ablotest.Server) (views int, body string) {
	row, _ := sim.Row("notes", "n")
	return int(row["views"].(float64)), row["body"].(string)
}

func TestFiftyClientsIncrementAndEditUnderLostReplies(t *testing.T) {
	const clients, turns = 50, 8 // more edits than the server keeps
	onNote(t, func(sim *ablotest.Server, _ *ablo.Model[note]) {
		loseOneInFive(sim)
		ctx := context.Background()
		token := func(client, turn int) string { return fmt.Sprintf("[%d👩‍👩‍👧%d]", client, turn) }
		together(clients, func(client int) {
			notes := ablo.NewModel[note](sim.Client(farFrom(sim)), "notes")
			for turn := range turns {
				_, err := notes.Increment(ctx, "n", noteViews, 2)
				wantIs(t, err, nil)
				_, err = notes.EditText(ctx, "n", noteBody, func(old string) (string, error) { return old + token(client, turn), nil })
				wantIs(t, err, nil)
			}
		})
		views, body := storedNote(sim)
		for client := range clients {
			for turn := range turns {
				if !strings.Contains(body, token(client, turn)) {
					t.Errorf("%s is lost", token(client, turn))
				}
				body = strings.Replace(body, token(client, turn), "", 1)
			}
		}
		if views != 2*clients*turns || body != "héllo 😀 world" {
			t.Errorf("%d views, and the rest of the text is %q", views, body)
		}
	})
}

func TestEditTextKeepsARivalsEdit(t *testing.T) {
	onNote(t, func(sim *ablotest.Server, notes *ablo.Model[note]) {
		ctx := context.Background()
		_, err := notes.EditText(ctx, "n", noteBody, func(old string) (string, error) {
			_, err := notes.EditText(ctx, "n", noteBody, func(old string) (string, error) { return strings.Replace(old, "héllo", "🙂 hi", 1), nil })
			return strings.Replace(old, "😀 world", "😎 world!", 1), err
		})
		if _, body := storedNote(sim); err != nil || body != "🙂 hi 😎 world!" {
			t.Errorf("stored %q (%v)", body, err)
		}
	})
}

func TestEditTextStoresAnyNewText(t *testing.T) {
	onNote(t, func(sim *ablotest.Server, notes *ablo.Model[note]) {
		dice, letters := rand.New(rand.NewPCG(1, 2)), []rune("ab é😀\n")
		for _, length := range []int{5, 0, 40, 41, 30_000, 30_000, 3} { // the long ones differ in more places than an edit has steps
			want := make([]rune, length)
			for i := range want {
				want[i] = letters[dice.IntN(len(letters))]
			}
			_, err := notes.EditText(context.Background(), "n", noteBody, func(string) (string, error) { return string(want), nil })
			if _, body := storedNote(sim); err != nil || body != string(want) {
				t.Fatalf("stored %.40q (%v), want %.40q", body, err, string(want))
			}
		}
		_, err := notes.EditText(context.Background(), "n", noteBody, func(string) (string, error) { return "caf\xe9", nil })
		wantIs(t, err, ablo.ErrInvalid)
	})
}

func TestRedeliveredEditAppliesOnce(t *testing.T) {
	onNote(t, func(sim *ablotest.Server, notes *ablo.Model[note]) {
		ctx, key := context.Background(), ablo.IdempotencyKey("k")
		for _, want := range []error{nil, ablo.ErrAlreadyApplied} {
			_, err := notes.Increment(ctx, "n", noteViews, 1, key)
			wantIs(t, err, want)
		}
		_, err := notes.EditText(ctx, "n", noteBody, func(string) (string, error) { return "", nil }, key)
		wantIs(t, err, ablo.ErrKeyReused)
		_, err = notes.Increment(ctx, "missing", noteViews, 1)
		wantIs(t, err, ablo.ErrNotFound)
		if views, _ := storedNote(sim); views != 1 {
			t.Errorf("%d views", views)
		}
	})
}

func TestModifySendsNoPlainValueToAFieldThatMerges(t *testing.T) {
	onNote(t, func(_ *ablotest.Server, notes *ablo.Model[note]) {
		for wayOut, change := range map[string]func(*note){
			"Increment": func(n *note) { n.Views++ }, "EditText": func(n *note) { n.Body = "" }, "<nil>": func(n *note) { n.Title = "t" },
		} {
			_, err := notes.Modify(context.Background(), "n", func(n *note) error { change(n); return nil })
			if !strings.Contains(fmt.Sprint(err), wayOut) || err != nil && !errors.Is(err, ablo.ErrInvalid) {
				t.Errorf("got %v, want %s", err, wayOut)
			}
		}
	})
}

func TestTransactionReadsARowThatItHasEdited(t *testing.T) {
	onNote(t, func(sim *ablotest.Server, notes *ablo.Model[note]) {
		history, err := notes.CounterHistory(context.Background(), "n", "views")
		wantIs(t, err, nil)
		edit := ablo.Fields{"id": "e", "epoch": history.Base.Epoch, "baseVersion": history.Base.Version, "operation": 5}
		_, err = sim.Client().Transact(context.Background(), func(ctx context.Context, tx *ablo.Tx) error {
			wantIs(t, notes.In(tx).Update("n", ablo.Fields{"views": ablo.Fields{"$increment": edit}}), nil)
			row, err := notes.In(tx).Get(ctx, "n")
			if row.Data.Views != 5 {
				t.Errorf("read %+v", row)
			}
			return err
		})
		if views, _ := storedNote(sim); err != nil || views != 5 {
			t.Errorf("%d views (%v)", views, err)
		}
	})
}

func TestIncrementNoticesItsKeyUnderAnotherAmount(t *testing.T) {
	onNote(t, func(sim *ablotest.Server, notes *ablo.Model[note]) {
		for _, c := range []struct {
			amount int64
			want   error
		}{{1, nil}, {1, ablo.ErrAlreadyApplied}, {7, ablo.ErrKeyReused}} {
			_, err := notes.Increment(context.Background(), "n", noteViews, c.amount, ablo.IdempotencyKey("job"))
			wantIs(t, err, c.want)
		}
		if views, _ := storedNote(sim); views != 1 {
			t.Errorf("%d views, want 1", views)
		}
	})
}

func TestIncrementPastItsGoTypeIsRefused(t *testing.T) {
	type narrow struct {
		Views int8 `json:"views"`
	}
	onNote(t, func(sim *ablotest.Server, _ *ablo.Model[note]) {
		rows, views := ablo.NewModel[narrow](sim.Client(), "notes"), ablo.CounterFieldOf(func(n *narrow) *int8 { return &n.Views })
		for _, c := range []struct {
			key  string
			want error
		}{{"first", nil}, {"second", ablo.ErrInvalid}, {"first", ablo.ErrAlreadyApplied}} {
			_, err := rows.Increment(context.Background(), "n", views, 100, ablo.IdempotencyKey(c.key))
			wantIs(t, err, c.want)
		}
		if stored, _ := storedNote(sim); stored != 100 {
			t.Errorf("%d views, want 100", stored)
		}
	})
}

func TestNilFunctionIsRefused(t *testing.T) {
	onNote(t, func(sim *ablotest.Server, notes *ablo.Model[note]) {
		ctx := context.Background()
		_, err := notes.EditText(ctx, "n", noteBody, nil)
		wantIs(t, err, ablo.ErrInvalid)
		_, err = notes.Modify(ctx, "n", nil)
		wantIs(t, err, ablo.ErrInvalid)
		_, err = sim.Client().Transact(ctx, nil)
		wantIs(t, err, ablo.ErrInvalid)
	})
}
