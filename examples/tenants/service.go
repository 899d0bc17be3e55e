package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/session"
	"github.com/surewrite/surewrite/ablo/worker"
)

// Ticket is a row of the model "tickets", whose subject is its workspace.
type Ticket struct {
	ID        string `json:"id,omitempty"`
	Workspace string `json:"workspace"`
	Title     string `json:"title"`
	Status    string `json:"status"`
}

type user struct{ id, workspace string }

type service struct {
	admin    *ablo.Client                     // has the secret key, and only mints
	signedIn func(*http.Request) (user, bool) // your own sign-in
}

var grants = []string{"tickets.create", "tickets.update", "tickets.delete"}

func groupOf(workspace string) string { return "workspace:" + workspace }

// tickets returns the model as the given workspaces see it. It is cheap enough for every request.
func (s service) tickets(workspaces ...string) (*ablo.Model[Ticket], error) {
	if len(workspaces) == 0 {
		return nil, errors.New("no workspace was named")
	}
	scope := ablo.Participant{Operations: grants}
	for _, workspace := range workspaces {
		scope.Groups = append(scope.Groups, groupOf(workspace))
	}
	client, err := s.admin.With(ablo.WithParticipant(scope))
	if err != nil {
		return nil, err
	}
	return ablo.NewModel[Ticket](client, "tickets"), nil
}

func (s service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/session", session.Handler(s.admin, s.browserKey))
	mux.HandleFunc("GET /tickets/{id}", s.showTicket)
	return mux
}

func (s service) browserKey(r *http.Request) (ablo.NewEphemeralKey, error) {
	who, ok := s.signedIn(r)
	if !ok {
		return ablo.NewEphemeralKey{}, session.ErrSignedOut
	}
	return ablo.NewEphemeralKey{UserID: who.id, SyncGroups: []string{groupOf(who.workspace)}, Operations: grants}, nil
}

// showTicket needs no check of whose ticket it is, since another workspace's reads as missing.
func (s service) showTicket(w http.ResponseWriter, r *http.Request) {
	who, ok := s.signedIn(r)
	if !ok {
		http.Error(w, "sign in", http.StatusUnauthorized)
		return
	}
	var row ablo.Row[Ticket]
	tickets, err := s.tickets(who.workspace)
	if err == nil {
		row, err = tickets.Get(r.Context(), r.PathValue("id"))
	}
	switch {
	case errors.Is(err, ablo.ErrNotFound):
		http.NotFound(w, r)
	case err != nil:
		log.Print(err)
		http.Error(w, "try again", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(row.Data) // fails only when the caller has gone
	}
}

// triage runs one pool for all the workspaces, until ctx ends.
func (s service) triage(ctx context.Context, workspaces ...string) error {
	tickets, err := s.tickets(workspaces...)
	if err != nil {
		return err
	}
	fresh := ablo.Query{Where: []ablo.Clause{ablo.Eq("status", "new")}}
	return worker.Run(ctx, tickets, worker.Config{Query: fresh}, func(ctx context.Context, claim *ablo.Claim[Ticket]) error {
		_, err := claim.Update(ctx, ablo.Fields{"status": "triaged"})
		return err
	})
}
