package postwind_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/postwind"
)

func TestObserverSeesPossibleDuplicate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last postwind.Observation
		client, _ := scripted(t, lost, says(201, `{"id":"l1","name":"News"}`), noTwin)
		client, _ = client.With(postwind.WithObserver(postwind.Observer{
			Observe: func(_ context.Context, o postwind.Observation) {
				if o.Operation != "GET /v1/projects/{project_id}/lists" {
					last = o
				}
			},
		}))
		_, err := client.Lists.Create(t.Context(), "p", postwind.NewList{Name: "News"})
		want := postwind.Observation{
			Kind: postwind.ObservedRequest, Service: "postwind", Server: "https://postwind.test/api/", Operation: "POST /v1/projects/{project_id}/lists",
			Outcome: postwind.Applied, Status: 201, Attempts: 2, Duration: last.Duration, MayBeDuplicate: true,
		}
		if err != nil || last != want {
			t.Errorf("got %+v, %v; want %+v", last, err, want)
		}
	})
}
