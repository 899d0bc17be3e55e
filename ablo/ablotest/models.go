package ablotest

import (
	"cmp"
	"net/http"
	"net/url"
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
	if refused := t.checkID(id); refused != nil {
		return nil, refused
	}
	r := t.visible[id]
	if !c.caller.sees(t, r) {
		r = nil
	}
	if r.exists() {
		refused = r.checkReadable()
	} else if s.config.missingIs404 {
		refused = refuse(http.StatusNotFound, "entity_not_found", "%s has no row %q.", t.name, id)
	}
	claims := s.showClaims(s.claims.Line(t, id).Holders) // Guess: waiters are left out.
	if !c.caller.seesLine(s.claims.Line(t, id)) {
		claims = []shownClaim{}
	}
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

const maxBatchReads = 50

type batchedRead struct {
	Kind  string            `json:"kind"`
	Model string            `json:"model"`
	ID    string            `json:"id"`
	Query map[string]string `json:"query"`
}

// Guess: each read of a batch is metered as if it came alone.
func (s *Server) readBatch(c *call) (any, *refusal) {
	var body struct {
		Reads []batchedRead `json:"reads"`
	}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	if len(body.Reads) == 0 || len(body.Reads) > maxBatchReads {
		return nil, invalid("invalid_body", "reads", "A batch takes 1 to %d reads.", maxBatchReads)
	}
	for _, read := range body.Reads {
		if read.Model == "" || (read.Kind != "list" && (read.Kind != "read" || read.ID == "")) {
			return nil, invalid("invalid_body", "reads", "Each read is a list of a model, or a read of a model and an id.")
		}
	}
	results := make([]object, len(body.Reads))
	for i, read := range body.Reads {
		reply, refused := s.readAlone(*c, read)
		results[i] = object{"result": reply}
		if refused != nil {
			results[i] = object{"status": refused.status, "error": refused.envelope(c.header.Get("X-Request-Id"))}
		}
	}
	return object{"results": results}, nil
}

// readAlone answers one read of a batch, and spells its model as it was asked for.
func (s *Server) readAlone(c call, read batchedRead) (any, *refusal) {
	query := url.Values{}
	for name, text := range read.Query {
		query.Set(name, text)
	}
	c.Request = c.Clone(c.Context())
	c.URL.RawQuery = query.Encode()
	c.SetPathValue("model", read.Model)
	c.SetPathValue("id", read.ID)
	handle := (*Server).getRow
	if read.Kind == "list" {
		handle = (*Server).listRows
	}
	reply, refused := metered(handle)(s, &c)
	switch result := reply.(type) {
	case modelRead:
		result.Model = read.Model
		reply = result
	case modelPage:
		result.Model = read.Model
		reply = result
	}
	return reply, refused
}
