package ablotest

import (
	"net/http"
	"slices"
)

func (c *claim) position() int { return slices.Index(c.line.waiters, c) }

// claimState is what a claim's list entry and its own route both say.
type claimState struct {
	ID         string      `json:"id"`
	Object     string      `json:"object,omitempty"`
	Status     claimStatus `json:"status"`
	Position   *int        `json:"position,omitempty"`
	ExpiresAt  int64       `json:"expiresAt,omitempty"`
	FenceToken int64       `json:"fenceToken,omitempty"`
}

func (s *Server) showState(c *claim) claimState {
	state := claimState{ID: c.id, Status: c.status}
	if c.live() {
		state.ExpiresAt, state.FenceToken = s.clock.millis(c.deadline), c.token
	}
	if c.status == claimQueued {
		state.Position = new(c.position())
	}
	return state
}

type shownClaim struct {
	claimState
	Actor           string      `json:"actor"` // Guess: the id without its kind.
	ParticipantKind string      `json:"participantKind"`
	CapabilityID    string      `json:"capabilityId,omitempty"`
	Description     string      `json:"description"`
	Target          claimTarget `json:"target"`
	Meta            fields      `json:"meta,omitempty"`
}

func (s *Server) showClaim(c *claim) shownClaim {
	return shownClaim{
		claimState: s.showState(c), Actor: c.owner.ID, ParticipantKind: c.owner.Kind, CapabilityID: c.owner.capabilityID,
		Description: c.description, Meta: c.meta,
		Target: claimTarget{Model: c.line.table.name, ID: c.line.id, Fields: c.fields, Meta: c.meta},
	}
}

func (s *Server) showClaims(claims []*claim) []shownClaim {
	shown := []shownClaim{}
	for _, c := range claims {
		if !s.claims.inTransit(c) {
			shown = append(shown, s.showClaim(c))
		}
	}
	return shown
}

// shownHolder is a claim as refusals and queued answers show it.
type shownHolder struct {
	ClaimID      string   `json:"claimId"`
	EntityType   string   `json:"entityType"`
	EntityID     string   `json:"entityId"`
	Fields       []string `json:"fields,omitempty"`
	Description  string   `json:"description"`
	Meta         fields   `json:"meta,omitempty"`
	DeclaredAt   int64    `json:"declaredAt"`
	ExpiresAt    int64    `json:"expiresAt"`
	CapabilityID string   `json:"capabilityId,omitempty"`
}

func (s *Server) showHolder(c *claim) shownHolder {
	return shownHolder{
		ClaimID: c.id, EntityType: c.line.table.name, EntityID: c.line.id, Fields: c.fields, Description: c.description, Meta: c.meta,
		DeclaredAt: s.clock.millis(c.declaredAt), ExpiresAt: s.clock.millis(c.deadline), CapabilityID: c.owner.capabilityID,
	}
}

func (s *Server) refuseHeld(code string, holder *claim) *refusal {
	shown := s.showHolder(holder)
	return refuse(http.StatusConflict, code, "Row %q of %s is claimed by %s.", shown.EntityID, shown.EntityType, holder.owner).
		with("heldBy", holder.owner.String()).with("heldByClaim", shown).with("claims", []shownHolder{shown})
}

// refuseLost takes nil for a claim that is not known.
func refuseLost(c *claim) *refusal {
	refused := refuse(http.StatusConflict, "claim_lost", "The caller does not hold that claim.")
	switch {
	case c != nil && c.preempted:
		return refused.with("reason", "preempted")
	case c != nil && c.status == claimExpired:
		return refused.with("reason", "expired")
	}
	return refused
}

func (s *Server) getClaim(c *call) (any, *refusal) {
	notFound := refuse(http.StatusNotFound, "claim_not_found", "The caller has no claim %q.", c.PathValue("claimId"))
	own := s.claims.byID[scopedKey{c.caller.actor, c.PathValue("claimId")}]
	if own == nil {
		return nil, notFound
	}
	state := s.showState(own)
	if s.claims.inTransit(own) {
		// Successive looks, and successive grants, take turns at the two wrong answers.
		own.looks++
		if (own.token+int64(own.looks))%2 == 1 {
			return nil, notFound
		}
		state = claimState{ID: own.id, Status: claimExpired}
	}
	state.Object = "claim"
	return state, nil
}

func (s *Server) listClaims(c *call) (any, *refusal) {
	query := c.URL.Query()
	differs := func(name, value string) bool { return query.Has(name) && query.Get(name) != value }
	var t *table
	if query.Has("model") {
		var refused *refusal
		t, refused = s.table(query.Get("model"), "unknown_model")
		if refused != nil {
			return nil, refused
		}
	}
	var claims []*claim
	if t != nil && query.Has("id") {
		l := s.claims.line(t, query.Get("id"))
		claims = slices.Concat(l.holders, l.waiters)
	} else {
		for who := range s.claims.leases {
			if !differs("actorId", who.ID) {
				claims = append(claims, s.claims.leasesOf(who)...)
			}
		}
		slices.SortFunc(claims, byToken)
	}
	claims = slices.DeleteFunc(claims, func(held *claim) bool {
		return (t != nil && held.line.table != t) || differs("id", held.line.id) ||
			differs("actorId", held.owner.ID) || differs("actorKind", held.owner.Kind) ||
			differs("capabilityId", held.owner.capabilityID) || query.Has("onBehalfOfId") ||
			(query.Has("field") && !held.fields.overlaps(fieldSet{query.Get("field")})) ||
			c.caller.authorize(held.line.table, "read") != nil
	})
	return object{"object": "list", "data": s.showClaims(claims), "has_more": false, "next_cursor": nil}, nil
}
