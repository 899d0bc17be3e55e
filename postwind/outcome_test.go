package postwind_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/surewrite/surewrite/postwind"
)

func TestNilOptionsAreSkipped(t *testing.T) {
	client, _ := scripted(t, created)
	if _, err := client.Lists.Create(t.Context(), "p", postwind.NewList{Name: "News"}, nil, postwind.Capture(nil)); err != nil {
		t.Error(err)
	}
	if _, err := postwind.Reconcile(t.Context(), createList(client, "p"), nil); !errors.Is(err, postwind.ErrInvalid) {
		t.Errorf("a nil look: %v", err)
	}
}

func TestARefusedResumeStaysUnknown(t *testing.T) {
	client, sent := scripted(t, created)
	ctx, other := t.Context(), postwind.IdempotencyKey("other")
	resume := postwind.Resume(&postwind.UnknownOutcomeError{IdempotencyKey: "k", ResumeBefore: time.Now().Add(time.Hour)})
	errs := map[string]error{
		"bad path":   client.Call(ctx, "POST", "x/../y", nil, nil, resume),
		"key after":  client.Call(ctx, "POST", "x", nil, nil, resume, other),
		"key before": client.Call(ctx, "POST", "x", nil, nil, other, resume),
	}
	_, errs["bad name"] = client.APIKeys.Create(ctx, "p", postwind.NewAPIKey{Name: "\xff"}, resume)
	_, errs["bad id"] = client.Campaigns.Launch(ctx, "p", "", resume)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, origin+"/api/v1/x", nil)
	req.Header.Set("Idempotency-Key", "other")
	_, errs["Do"] = client.Doer(resume).Do(req) //nolint:bodyclose // there is no response
	for name, err := range errs {
		if postwind.OutcomeOf(err) != postwind.Unknown || len(*sent) != 0 {
			t.Errorf("%s: got %v, sent %v", name, err, *sent)
		}
	}
}

func TestALookLendsNoOutcome(t *testing.T) {
	client, _ := scripted(t, created)
	mine := errors.New("mine")
	_, err := postwind.Reconcile(t.Context(), createList(client, "p"), func(context.Context) (postwind.List, bool, error) {
		return postwind.List{}, false, errors.Join(mine, postwind.ErrNotFound, postwind.ErrKeyReused)
	}, postwind.BusinessKey("job"))
	if outcome(err) != "look" || !errors.Is(err, mine) || errors.Is(err, postwind.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
