// Command postwind creates a list and launches a campaign on a simulated
// Postwind that loses replies and times out. It needs no account, and fails
// unless there is exactly one list and one launch.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const project, campaign = "acme", "spring"

func main() {
	if err := run(context.Background(), faultyServer(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func faultyServer() *postwindtest.Server {
	sim := postwindtest.New()
	sim.Inject(
		postwindtest.Fault{Route: "POST /api/v1/projects/{project}/lists", Times: 2, LoseReply: true},
		postwindtest.Fault{
			Route: "POST /api/v1/projects/{project}/campaigns/{id}/launch", Times: 1,
			Status: http.StatusGatewayTimeout, Code: postwind.CodeStorageTimeout, AfterEffect: true,
		},
	)
	return sim
}

func run(ctx context.Context, sim *postwindtest.Server, out io.Writer) error {
	client, report := sim.Client(), log.New(out, "", 0)

	var response postwind.Response
	list, err := client.Lists.Create(ctx, project, postwind.NewList{Name: "Product updates"}, postwind.Capture(&response))
	if err != nil {
		return err
	}
	report.Printf("Created %q in %d attempts (replayed: %t).", list.Name, response.Attempts, response.Replayed)

	if err := launchOnce(ctx, client, report); err != nil {
		return err
	}

	lists, launches := len(sim.Lists(project)), sim.Launches(project, campaign)
	if lists != 1 || launches != 1 {
		return fmt.Errorf("a write was lost or doubled: %d lists and %d launches", lists, launches)
	}
	report.Print("The server has one list and one launch.")
	return nil
}

// launchOnce looks at the campaign after an unknown outcome, and launches again only if it is still a draft.
func launchOnce(ctx context.Context, client *postwind.Client, report *log.Logger) error {
	launch := func(ctx context.Context, key string) (postwind.Campaign, error) {
		launched, err := client.Campaigns.Launch(ctx, project, campaign, postwind.IdempotencyKey(key), postwind.NoResend())
		if err != nil {
			report.Printf("Launch: %v", err)
		}
		return launched, err
	}
	look := func(ctx context.Context) (seen postwind.Campaign, found bool, err error) {
		if err := client.Call(ctx, http.MethodGet, postwind.Path("projects", project, "campaigns", campaign), nil, &seen); err != nil {
			return seen, false, err
		}
		report.Printf("Looked: the campaign's status is %q.", seen.Status)
		return seen, seen.Status != "draft", nil
	}
	// The simulator shows writes at once. A real server needs a longer settling time.
	_, err := postwind.Reconcile(ctx, launch, look, postwind.SettleTime(time.Second))
	return err
}
