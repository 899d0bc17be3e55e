package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/webhook"
)

var (
	quiet       = webhook.OnError(func(*http.Request, error) {})
	newEndpoint = ablo.NewWebhookEndpoint{URL: "https://app.test/hook\n", Models: []string{}}
)

func receiver(endpoint ablo.WebhookEndpoint, handlers ...webhook.ChangeFunc) http.Handler {
	return must(webhook.NewHandler([]string{endpoint.Secret.Reveal()}, webhook.Each(handlers...), quiet))
}

func endpoints(ctx context.Context, client *ablo.Client) (all []ablo.WebhookEndpoint) {
	for endpoint, err := range client.Webhooks.All(ctx) {
		all = append(all, must(endpoint, err))
	}
	return all
}

func TestEventsEqualThoseOfTheLog(t *testing.T) {
	ctx := t.Context()
	sim := ablotest.New(ablotest.WithLogGaps(), ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task"}, ablotest.Model{Key: "notes"}))
	client := sim.Client()
	tasks := ablo.NewModel[Task](client, "tasks")
	endpoint := must(client.Webhooks.Create(ctx, newEndpoint))
	for i := range 20 {
		id := fmt.Sprint("t", i)
		must(tasks.Create(ctx, Task{ID: id}))
		sim.Seed("notes", Task{ID: id})
		must(tasks.Update(ctx, id, ablo.Fields{"count": i}))
		must(tasks.Delete(ctx, id))
	}
	shared := func(e ablo.Event[Task]) []any {
		var next int64 // where the cursor leads
		for change, err := range client.Log.All(ctx, ablo.AfterCursor(e.Cursor), ablo.LogFilter{}) {
			next = must(change, err).Position
			break
		}
		return []any{e.Position, e.Op, e.RowID, e.After, e.At, next, webhook.Key(e.Change, "copy")}
	}
	var got, want [][]any
	for change, err := range client.Log.All(ctx, ablo.FromBeginning(), ablo.LogFilter{Model: "tasks"}) {
		event, _, err := tasks.Event(ctx, must(change, err))
		want = append(want, shared(must(event, err)))
	}
	handler := receiver(endpoint, webhook.On(tasks, func(_ context.Context, e ablo.Event[Task]) error {
		got = append(got, shared(e))
		return nil
	}))
	if n, err := sim.DeliverWebhooks(ctx, handler, ablotest.InBatchesOf(5), ablotest.LosingReplies()); n != 0 || err == nil || !reflect.DeepEqual(got, want[:4]) {
		t.Fatalf("a lost reply acknowledged %d with %v, after %v", n, err, got)
	}
	got = nil
	if n := must(sim.DeliverWebhooks(ctx, handler, ablotest.InBatchesOf(7), ablotest.Shuffled())); n != 80 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d acknowledged\n got %v\nwant %v", n, got, want)
	}
}

func TestRowThatDoesNotFitIsNotAcknowledged(t *testing.T) {
	sim := ablotest.New()
	handler := receiver(must(sim.Client().Webhooks.Create(t.Context(), newEndpoint)),
		webhook.On(ablo.NewModel[Task](sim.Client(), "tasks"), func(context.Context, ablo.Event[Task]) error { return nil }))
	sim.Seed("tasks", ablo.Fields{"id": "t1", "count": "many"})
	if n, err := sim.DeliverWebhooks(t.Context(), handler); n != 0 || err == nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestEndpointIsDisabledAndResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, sim, start := t.Context(), ablotest.New(), time.Now()
		client := sim.Client()
		endpoint := must(client.Webhooks.Create(ctx, newEndpoint))
		sim.Seed("tasks", Task{ID: "t1"})
		var attempts []int
		failing := receiver(endpoint, func(context.Context, ablo.Change) error {
			attempts = append(attempts, int(time.Since(start).Minutes()))
			return errors.New("down")
		})
		for range 48 * 60 {
			_, _ = sim.DeliverWebhooks(ctx, failing, ablotest.OnSchedule())
			time.Sleep(time.Minute)
		}
		listed := endpoints(ctx, client)[0]
		if !slices.Equal(attempts, []int{0, 1, 6, 36, 156, 456, 1056, 1656}) || listed.Status != ablo.WebhookDisabled || listed.Secret.Reveal() != "" {
			t.Fatalf("attempts at minutes %v left %+v", attempts, listed)
		}
		must(client.Webhooks.Enable(ctx, endpoint.ID))
		rolled := must(client.Webhooks.RollSecret(ctx, endpoint.ID))
		if _, err := sim.DeliverWebhooks(ctx, receiver(endpoint)); err == nil || !strings.Contains(err.Error(), "401") {
			t.Errorf("the old secret gave %v", err)
		}
		if n := must(sim.DeliverWebhooks(ctx, receiver(rolled))); n != 1 {
			t.Errorf("resumed with %d events", n)
		}
		if strings.Contains(fmt.Sprintf("%+v %#v", rolled, rolled), rolled.Secret.Reveal()) {
			t.Error("the secret was printed")
		}
	})
}

func TestDeliveryOverLoopbackKeepsToItsBranch(t *testing.T) {
	ctx, sim := t.Context(), ablotest.New()
	branches := sim.Client(ablo.WithAPIKey(ablotest.ManagementKey)).Branches
	branch := must(branches.Create(ctx, ablo.NewBranch{Slug: "dev", Kind: ablo.BranchTest, Storage: ablo.StorageHosted, ExpiresAt: time.Now().Add(time.Hour)}))
	client := sim.Client(ablo.WithAPIKey(must(branches.MintCredential(ctx, branch.ID, 0)).APIKey.Reveal()))
	mux := http.NewServeMux()
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	mux.Handle("/", receiver(must(client.Webhooks.Create(ctx, ablo.NewWebhookEndpoint{URL: server.URL}))))
	sim.Seed("tasks", Task{ID: "r1"}, Task{ID: "r2"})
	must(ablo.NewModel[Task](client, "tasks").Create(ctx, Task{ID: "t1"}))
	if n := must(sim.DeliverWebhooksVia(ctx, server.Client().Transport)); n != 1 || len(endpoints(ctx, sim.Client())) != 0 {
		t.Errorf("%d events were sent, or the root lists the branch's endpoint", n)
	}
}

func TestLostSecretIsUnknownAndNotResent(t *testing.T) {
	ctx, sim := t.Context(), ablotest.New()
	client := sim.Client()
	sim.Inject(ablotest.Fault{Route: "POST /api/v1/", LoseReply: true})
	_, createErr := client.Webhooks.Create(ctx, newEndpoint)
	_, rollErr := client.Webhooks.RollSecret(ctx, endpoints(ctx, client)[0].ID)
	for _, err := range []error{createErr, rollErr} {
		if !errors.Is(err, ablo.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "RollSecret") {
			t.Errorf("got %v", err)
		}
	}
	if n := sim.RequestCount(); n != 3 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestBadEndpointsAreNotSent(t *testing.T) {
	sim := ablotest.New()
	for _, bad := range []ablo.NewWebhookEndpoint{
		{}, {URL: "http://app.test"}, {URL: "app.test/hook"},
		{URL: newEndpoint.URL, Models: []string{"task.created"}}, {URL: newEndpoint.URL, Models: []string{""}},
	} {
		if _, err := sim.Client().Webhooks.Create(t.Context(), bad); err == nil || sim.RequestCount() != 0 {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}
