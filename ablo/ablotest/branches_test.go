package ablotest_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestBranchesKeepTheirDataApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, ctx := ablotest.New(ablotest.WithModel("tasks", "on")), t.Context()
		sim.Seed("tasks", ablo.Fields{"id": "seeded"})
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		root, manager := sim.Client(), sim.Client(ablo.WithAPIKey(ablotest.ManagementKey))
		clients := map[string]*ablo.Client{"root": root}
		for _, slug := range []string{"one", "two"} {
			branch, err := manager.Branches.Create(ctx, ablo.NewBranch{Slug: slug, Kind: "test", Storage: "hosted", ExpiresAt: time.Now().Add(time.Hour)})
			check(err)
			credential, err := manager.Branches.MintCredential(ctx, branch.ID, time.Hour)
			check(err)
			clients[slug] = sim.Client(ablo.WithAPIKey(credential.APIKey.Reveal()))
			if _, err := ablo.NewModel[ablo.Fields](clients[slug], "tasks").Get(ctx, "seeded"); !errors.Is(err, ablo.ErrNotFound) {
				t.Errorf("%s reads the root's row: got %v", slug, err)
			}
		}

		// One participant uses one row id and one idempotency key on every branch.
		for name, client := range clients {
			user, err := client.Credentials.MintEphemeral(ctx, ablo.NewEphemeralKey{UserID: "u1", Operations: []string{"tasks.create", "tasks.read"}})
			check(err)
			tasks := ablo.NewModel[ablo.Fields](sim.Client(ablo.WithAPIKey(user.Token.Reveal())), "tasks")
			_, err = tasks.Create(ctx, ablo.Fields{"id": "t1", "on": "on-" + name}, ablo.IdempotencyKey("job"))
			check(err)
			claim, err := ablo.NewModel[ablo.Fields](client, "tasks").TryClaim(ctx, "t1")
			check(err)
			defer claim.Release()
		}

		for name, client := range clients {
			for _, path := range []string{"models/tasks/t1", "logs"} {
				req, err := http.NewRequestWithContext(ctx, http.MethodGet, ablotest.BaseURL+"/api/v1/"+path, nil)
				check(err)
				resp, err := client.Do(req)
				check(err)
				body, err := io.ReadAll(resp.Body)
				check(errors.Join(err, resp.Body.Close()))
				for other := range clients {
					if strings.Contains(string(body), `"on-`+other) != (other == name) {
						t.Errorf("%s on %s must show that branch's write and no other: %s", path, name, body)
					}
				}
			}
		}
		if row, _ := sim.Row("tasks", "t1"); row["on"] != "on-root" || sim.Applied("job") != 1 || len(sim.AllHolders()) != 1 {
			t.Errorf("got row %v, %d writes and holders %v, want only the root's", row, sim.Applied("job"), sim.AllHolders())
		}
	})
}
