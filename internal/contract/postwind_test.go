package contract

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func TestPostwind(t *testing.T) {
	doc, err := loadClosed("../../postwind/api/openapi.yaml")
	must(t, err)
	must(t, doc.spec.Validate(t.Context()))

	sim := postwindtest.New()
	wire := recorder{next: sim}
	synctest.Test(t, func(t *testing.T) {
		// The document's default origin. The simulator is the transport.
		client := sim.Client(postwind.WithBaseURL("https://postwind.example"), postwind.WithHTTPClient(&http.Client{Transport: &wire}))
		ctx, job := t.Context(), postwind.IdempotencyKey("job")

		must(t, errOf(client.Lists.Create(ctx, "p", postwind.NewList{Name: "News"}, job)))
		mustBe(t, errOf(client.Domains.Verify(ctx, "p", "d", job)), postwind.ErrKeyReused)
		must(t, errOf(client.Domains.Verify(ctx, "p", "d")))
		must(t, errOf(client.Campaigns.Launch(ctx, "p", "c")))
		must(t, errOf(client.Campaigns.Get(ctx, "p", "c")))
		for _, err := range client.Lists.All(ctx, "p") {
			must(t, err)
		}
		mustBe(t, client.APIKeys.Revoke(ctx, "p", "missing"), postwind.ErrNotFound)
		if errOf(client.Lists.Create(ctx, "p", postwind.NewList{})) == nil {
			t.Error("a list with no name was accepted")
		}

		// This brings a replay with a null secret, a revocation and a fresh key.
		sim.Inject(postwindtest.Fault{LoseReply: true, Times: 1})
		must(t, errOf(client.APIKeys.Create(ctx, "p", postwind.NewAPIKey{Name: "ci"})))

		sim.Inject(postwindtest.Fault{Route: "POST", Status: http.StatusGatewayTimeout, Code: postwind.CodeStorageTimeout, Times: 1})
		for range 2 { // the repeat finds the key stuck
			mustBe(t, errOf(client.Campaigns.Launch(ctx, "p", "draft", postwind.IdempotencyKey("stuck"), postwind.NoResend())), postwind.ErrOutcomeUnknown)
		}
	})
	checkAgainstOurs(t, doc, wire.exchanges, []string{
		"createList 201", "createList 422", "verifyDomain 200", "verifyDomain 422", "launchCampaign 200",
		"launchCampaign 504", "launchCampaign 409", "createAPIKey 201", "revokeAPIKey 204", "revokeAPIKey 404",
		"getCampaign 200", "listLists 200",
	})
}
