package contract

import (
	"net/http"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

// webhookOperations are left out of Ablo's document, so only ours can judge them.
var webhookOperations = []string{"createWebhookEndpoint", "listWebhookEndpoints", "rollWebhookSecret", "enableWebhookEndpoint", "deleteWebhookEndpoint"}

var webhookScenarios = []scenario{
	{
		name: "a webhook endpoint's life",
		shows: []string{
			"createWebhookEndpoint 201", "listWebhookEndpoints 200", "rollWebhookSecret 200",
			"enableWebhookEndpoint 200", "deleteWebhookEndpoint 200", "deleteWebhookEndpoint 404",
		},
		run: func(t *testing.T, w *world) {
			hooks := w.client.Webhooks
			endpoint, err := hooks.Create(w.ctx, ablo.NewWebhookEndpoint{URL: "https://app.test/hook", Models: []string{"tasks"}, Description: "Mirror"})
			must(t, err)
			w.sim.Seed("tasks", task{ID: "t4"})
			must(t, errOf(w.sim.DeliverWebhooks(w.ctx, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))))
			w.sim.Seed("tasks", task{ID: "t5"})
			for range 8 {
				if errOf(w.sim.DeliverWebhooks(w.ctx, http.NotFoundHandler())) == nil {
					t.Fatal("a 404 counted as delivered")
				}
			}
			for _, err := range hooks.All(w.ctx) {
				must(t, err)
			}
			must(t, errOf(hooks.Enable(w.ctx, endpoint.ID)))
			must(t, errOf(hooks.RollSecret(w.ctx, endpoint.ID)))
			must(t, hooks.Delete(w.ctx, endpoint.ID))
			mustBe(t, hooks.Delete(w.ctx, endpoint.ID), ablo.ErrNotFound)
		},
	},
}
