package ablotest

import (
	"cmp"
	"net/http"
)

type modelRead struct {
	Object string       `json:"object"`
	Model  string       `json:"model"`
	ID     string       `json:"id"`
	Data   *row         `json:"data"`
	Stamp  int64        `json:"stamp"`
	Claims []shownClaim `json:"claims"`
}

// readableTable returns the table that the path names, if the caller may read it.
func (s *Server) readableTable(c *call) (*table, *refusal) {
	t, refused := s.table(c.PathValue("model"), "unknown_model")
	if refused != nil {
		return nil, refused
	}
	return t, c.caller.authorize(t, "read")
}

func (s *Server) getRow(c *call) (any, *refusal) {
	t, refused := s.readableTable(c)
	if refused != nil {
		return nil, refused
	}
	id := c.PathValue("id")
	r := t.visible[id]
	if r.exists() {
		refused = r.checkReadable()
	} else if s.config.missingIs404 {
		refused = refuse(http.StatusNotFound, "entity_not_found", "%s has no row %q.", t.name, id)
	}
	claims := s.showClaims(s.claims.line(t, id).holders) // Guess: waiters are left out.
	// Guess: the stamp is the head of the log, not the row's last change.
	return modelRead{Object: "model", Model: t.name, ID: id, Data: r, Stamp: s.log.published, Claims: claims}, refused
}

type modelWrite struct {
	ID             string    `json:"id"`
	Data           fields    `json:"data"`
	ReadAt         *int64    `json:"readAt"`
	OnStale        staleMode `json:"onStale"`
	Reads          []premise `json:"reads"`
	Track          []premise `json:"track"`
	Claim          string    `json:"claim"`
	FenceToken     *float64  `json:"fenceToken"`
	IdempotencyKey string    `json:"idempotencyKey"`
}

// writeRow serves a model write as a commit of one operation.
func writeRow(what action) handler {
	return func(s *Server, c *call) (any, *refusal) {
		var body modelWrite
		if refused := c.decode(&body); refused != nil {
			return nil, refused
		}
		if !s.legacy() {
			body.Track = nil
		}
		return s.submit(c, body.IdempotencyKey, &commit{reads: body.Reads, track: body.Track, operations: []operation{{
			Action: what, Model: c.PathValue("model"), ID: cmp.Or(c.PathValue("id"), body.ID), Data: body.Data,
			ReadAt: body.ReadAt, OnStale: body.OnStale, ClaimID: body.Claim, FenceToken: body.FenceToken,
		}}})
	}
}
