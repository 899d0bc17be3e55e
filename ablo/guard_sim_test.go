package ablo_test

import (
	"errors"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestCurrentDecodesWhatHeldAWriteBack(t *testing.T) {
	sim := ablotest.New(ablotest.WithGeneration(ablotest.V055))
	rows := counters(sim)
	sim.Seed("counters", counter{ID: "a", Count: 1})
	old, err := rows.Get(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := rows.Update(t.Context(), "a", ablo.Fields{"count": 2}); err != nil {
		t.Fatal(err)
	}

	premise := rows.Premise("a", "count").At(old.Stamp).OnStale(ablo.Notify)
	receipt, err := rows.Update(t.Context(), "a", ablo.Fields{"count": 9}, ablo.Reads(premise))
	if !errors.Is(err, ablo.ErrStale) || len(receipt.Notifications) != 1 {
		t.Fatalf("got %+v, %v, want one notification and ErrStale", receipt, err)
	}
	notification := receipt.Notifications[0]
	row, err := rows.Current(notification)
	if err != nil || row.ID != "a" || row.Data.Count != 2 || row.Stamp <= old.Stamp {
		t.Errorf("got %+v, %v, want row a with count 2 and a stamp above %d", row, err, old.Stamp)
	}

	notification.CurrentValues = nil
	bare, err := rows.Current(notification)
	if err != nil || bare.ID != "a" || bare.Data != (counter{}) || bare.Stamp != row.Stamp {
		t.Errorf("without values: got %+v, %v, want only the id and stamp %d", bare, err, row.Stamp)
	}
}
