package webhook_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/webhook"
)

func TestMisfitIsSetAsideAndTheRestGoOn(t *testing.T) {
	tasks := ablo.NewModel[Task](ablotest.New().Client(), "tasks")
	changes := []ablo.Change{
		{Position: 1, Op: ablo.ChangeCreate, Model: "tasks", RowID: "bad", Data: []byte(`{"id":"bad","count":"many"}`)},
		{Position: 2, Op: ablo.ChangeCreate, Model: "tasks", RowID: "good", Data: []byte(`{"id":"good","count":1}`)},
	}
	full, own := errors.New("the store is full"), &ablo.RowError{ID: "another"}
	for name, c := range map[string]struct {
		handleErr, asideErr error
		want                []string
	}{
		"taken":                  {want: []string{"bad count", "good"}},
		"not taken":              {asideErr: full, want: []string{"bad count"}},
		"handler's own RowError": {handleErr: own, want: []string{"bad count", "good"}},
	} {
		var got []string
		err := webhook.Each(webhook.On(tasks, func(_ context.Context, event ablo.Event[Task]) error {
			got = append(got, event.RowID)
			return c.handleErr
		}, webhook.OnMisfit(func(_ context.Context, change ablo.Change, why *ablo.RowError) error {
			got = append(got, change.RowID+" "+why.Field)
			return c.asideErr
		})))(t.Context(), changes)
		cause := errors.Unwrap(err)
		if !slices.Equal(got, c.want) || !errors.Is(cause, c.asideErr) && !errors.Is(cause, c.handleErr) || (err == nil) != (name == "taken") {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
	err := webhook.On(tasks, func(context.Context, ablo.Event[Task]) error { return nil })(t.Context(), changes[0])
	if _, misfit := errors.AsType[*ablo.RowError](err); !misfit {
		t.Errorf("with no place for it, a misfit gave %v", err)
	}
}
