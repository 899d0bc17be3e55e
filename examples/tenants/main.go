// Tenants is a service for two workspaces, with a session route for their browsers and one pool
// for both. Each browser gets a key, files a ticket, and sees the pool triage it.
//
// It runs on the simulator and needs no account. service.go is the part to copy.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// users stands for a store of sign-ins, by cookie.
var users = map[string]user{"ann": {"ann", "acme"}, "bob": {"bob", "bolt"}}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func simulated(opts ...ablotest.Option) (*ablotest.Server, service) {
	model := ablotest.Model{Key: "tickets", Subject: &ablotest.Subject{Field: "workspace", Group: "workspace"}}
	sim := ablotest.New(append(opts, ablotest.WithConnectedDatabase(5*time.Millisecond), ablotest.WithSchema(model))...)
	return sim, service{admin: sim.Client(), signedIn: func(r *http.Request) (user, bool) {
		cookie, err := r.Cookie("user")
		if err != nil {
			return user{}, false
		}
		who, ok := users[cookie.Value]
		return who, ok
	}}
}

func run() error {
	sim, s := simulated()
	ctx, stop := context.WithTimeout(context.Background(), 30*time.Second)
	defer stop()
	pool := make(chan error, 1)
	go func() { pool <- s.triage(ctx, "acme", "bolt") }()

	err := errors.Join(fileTicket(ctx, sim, s, users["ann"]), fileTicket(ctx, sim, s, users["bob"]))
	stop()
	return errors.Join(err, <-pool)
}

func visit(s service, who user, method, path string) *httptest.ResponseRecorder {
	req, reply := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	req.Header.Set("Cookie", "user="+who.id)
	s.routes().ServeHTTP(reply, req)
	return reply
}

// browser stands for Ablo's browser client, which gets its key from the session route.
func browser(sim *ablotest.Server, s service, who user) (*ablo.Model[Ticket], error) {
	reply := visit(s, who, http.MethodPost, "/session")
	var key struct{ Token string }
	if err := json.Unmarshal(reply.Body.Bytes(), &key); err != nil || key.Token == "" {
		return nil, fmt.Errorf("the session route answered %d", reply.Code)
	}
	return ablo.NewModel[Ticket](sim.Client(ablo.WithAPIKey(key.Token)), "tickets"), nil
}

func fileTicket(ctx context.Context, sim *ablotest.Server, s service, who user) error {
	tickets, err := browser(sim, s, who)
	if err != nil {
		return err
	}
	if _, err := tickets.Create(ctx, Ticket{Workspace: who.workspace, Title: "Printer is on fire", Status: "new"}); err != nil {
		return err
	}
	for event, err := range tickets.Watch(ctx, ablo.FromBeginning()) {
		switch {
		case err != nil:
			return err
		case event.After.Workspace != who.workspace:
			return fmt.Errorf("%s saw a ticket of %s", who.id, event.After.Workspace)
		case event.After.Status == "triaged":
			fmt.Printf("ok: %s saw only the ticket of %s, and the pool triaged it\n", who.id, who.workspace)
			return nil
		}
	}
	return ctx.Err()
}
