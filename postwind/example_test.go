package postwind_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/api"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func ExampleLists_Create() {
	sim := postwindtest.New()
	sim.Inject(postwindtest.Fault{LoseReply: true, Times: 1})
	client := sim.Client() // in production: postwind.NewClient()

	var response postwind.Response
	list, err := client.Lists.Create(context.Background(), "acme", postwind.NewList{Name: "Product updates"}, postwind.Capture(&response))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(list.Name)
	fmt.Println("attempts:", response.Attempts, "replayed:", response.Replayed, "lists:", len(sim.Lists("acme")))
	// Output:
	// Product updates
	// attempts: 2 replayed: true lists: 1
}

func ExampleClient_Call() {
	sim := postwindtest.New()
	runs := 0
	sim.Handle("POST /api/v1/projects/{project}/contacts", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		runs++
		_, _ = fmt.Fprintf(w, `{"id":"contact_%d"}`, runs)
	}))
	sim.Inject(postwindtest.Fault{LoseReply: true, Times: 1})

	var contact struct{ ID string }
	path := postwind.Path("projects", "acme", "contacts")
	if err := sim.Client().Call(context.Background(), http.MethodPost, path, map[string]string{"email": "a@example.com"}, &contact); err != nil {
		log.Fatal(err)
	}
	fmt.Println(contact.ID, "runs:", runs)
	// Output: contact_1 runs: 1
}

// Package api stands for a client that you generated from your server's OpenAPI document.
func ExampleClient_Do() {
	sim := postwindtest.New()
	sim.Inject(postwindtest.Fault{LoseReply: true, Times: 1})

	generated, err := api.NewClient(postwindtest.BaseURL+"/api", api.WithHTTPClient(sim.Client()))
	if err != nil {
		log.Fatal(err)
	}
	resp, err := generated.VerifyDomain(context.Background(), "acme", "d1", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.StatusCode, "replayed:", resp.Header.Get("Idempotent-Replayed"), "runs:", sim.Verifications("acme", "d1"))
	// Output: 200 replayed: true runs: 1
}

// A job is delivered twice, and its first run meets a 504 that had created the list.
func ExampleReconcile() {
	sim := postwindtest.New()
	sim.Inject(postwindtest.Fault{Route: "POST", Times: 1, Status: 504, Code: postwind.CodeStorageTimeout, AfterEffect: true})
	client := sim.Client()
	const name = "Customer 42"

	create := func(ctx context.Context, key string) (postwind.List, error) {
		return client.Lists.Create(ctx, "acme", postwind.NewList{Name: name}, postwind.IdempotencyKey(key), postwind.NoResend())
	}
	find := func(ctx context.Context) (postwind.List, bool, error) {
		for list, err := range client.Lists.All(ctx, "acme") {
			if err != nil || list.Name == name {
				return list, err == nil, err
			}
		}
		return postwind.List{}, false, nil
	}
	for delivery := range 2 {
		list, err := postwind.Reconcile(context.Background(), create, find,
			postwind.BusinessKey(postwind.Key("list", "customer-42")), postwind.FirstRun(delivery == 0))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(list.Name, "lists:", len(sim.Lists("acme")))
	}
	// Output:
	// Customer 42 lists: 1
	// Customer 42 lists: 1
}

// MCP tools take no idempotency key, so a call with no answer is checked with the matching list tool.
func ExampleReconcile_mcpTool() {
	// These stand for your MCP session. The tool runs, but its answer is lost.
	var names []string
	createTool := func(name string) error { names = append(names, name); return context.DeadlineExceeded }
	listTool := func(ctx context.Context) ([]string, error) { return names, ctx.Err() }
	const name = "Product updates"

	created, err := postwind.Reconcile(context.Background(),
		func(context.Context, string) (string, error) {
			if err := createTool(name); err != nil { // no answer; return a tool's own refusal unwrapped
				return "", fmt.Errorf("%w: %w", postwind.ErrOutcomeUnknown, err)
			}
			return name, nil
		},
		func(ctx context.Context) (string, bool, error) {
			listed, err := listTool(ctx)
			return name, slices.Contains(listed, name), err
		},
		postwind.SettleTime(time.Minute),
	)
	fmt.Println(created, err, "lists:", len(names))
	// Output: Product updates <nil> lists: 1
}

// The reply with the first key's secret is lost, so that key is revoked and replaced.
func ExampleAPIKeys_Create() {
	sim := postwindtest.New()
	sim.Inject(postwindtest.Fault{LoseReply: true, Times: 1})

	key, err := sim.Client().APIKeys.Create(context.Background(), "acme", postwind.NewAPIKey{Name: "ci"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(key.Key, "has a secret:", key.Key.Reveal() != "")
	for _, issued := range sim.APIKeys("acme") {
		fmt.Println("returned:", issued.ID == key.ID, "revoked:", issued.Revoked)
	}
	// Output:
	// [redacted] has a secret: true
	// returned: false revoked: true
	// returned: true revoked: false
}
