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

	// The launch meets a 504, looks at the campaign, and finds that it ran.
	launched, err := client.Campaigns.Launch(ctx, project, campaign, postwind.IdempotencyKey(postwind.Key("launch", campaign)))
	if err != nil {
		return err
	}
	report.Printf("The campaign's status is %q.", launched.Status)

	lists, launches := len(sim.Lists(project)), sim.Launches(project, campaign)
	if lists != 1 || launches != 1 {
		return fmt.Errorf("a write was lost or doubled: %d lists and %d launches", lists, launches)
	}
	report.Print("The server has one list and one launch.")
	return nil
}
