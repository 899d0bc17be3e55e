package ablotest

import (
	"net/http"
	"slices"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/claimbook"
)

// claimState is what a claim's list entry and its own route both say.
type claimState struct {
	ID         string           `json:"id"`
	Object     string           `json:"object,omitempty"`
	Status     claimbook.Status `json:"status"`
	Position   *int             `json:"position,omitempty"`
	ExpiresAt  int64            `json:"expiresAt,omitempty"`
	FenceToken int64            `json:"fenceToken,omitempty"`
}

func (s *Server) showState(c *claim) claimState {
	state := claimState{ID: c.ID, Status: c.Status}
	if c.Live() {
		state.ExpiresAt, state.FenceToken = s.clock.millis(c.Deadline), c.Token
	}
	if c.Status == claimbook.Queued {
		state.Position = new(c.Position())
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
		claimState: s.showState(c), Actor: c.Owner.ID, ParticipantKind: c.Owner.Kind, CapabilityID: c.CapabilityID,
		Description: c.Description, Meta: c.Meta,
		Target: claimTarget{Model: c.Line.Table.name, ID: c.Line.ID, Fields: c.Fields, Meta: c.Meta},
	}
}

func (s *Server) showClaims(claims []*claim) []shownClaim {
	shown := []shownClaim{}
	for _, c := range claims {
		if !s.claims.InTransit(c) {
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
		ClaimID: c.ID, EntityType: c.Line.Table.name, EntityID: c.Line.ID, Fields: c.Fields, Description: c.Description, Meta: c.Meta,
		DeclaredAt: s.clock.millis(c.DeclaredAt), ExpiresAt: s.clock.millis(c.Deadline), CapabilityID: c.CapabilityID,
	}
}

func (s *Server) refuseHeld(code string, holder *claim) *refusal {
	shown := s.showHolder(holder)
	return refuse(http.StatusConflict, code, "Row %q of %s is claimed by %s.", shown.EntityID, shown.EntityType, holder.Owner).
		with("heldBy", holder.Owner.String()).with("heldByClaim", shown).with("claims", []shownHolder{shown})
}

// refuseLost takes nil for a claim that is not known.
func refuseLost(c *claim) *refusal {
	refused := refuse(http.StatusConflict, "claim_lost", "The caller does not hold that claim.")
	switch {
	case c != nil && c.Preempted:
		return refused.with("reason", "preempted")
	case c != nil && c.Status == claimbook.Expired:
		return refused.with("reason", "expired")
	}
	return refused
}

func (s *Server) getClaim(c *call) (any, *refusal) {
	notFound := refuse(http.StatusNotFound, "claim_not_found", "The caller has no claim %q.", c.PathValue("claimId"))
	own := s.claims.Find(c.caller.owner(), c.PathValue("claimId"))
	if own == nil {
		return nil, notFound
	}
	state := s.showState(own)
	if s.claims.InTransit(own) {
		// A claim that was just promoted reads as not found or as expired. Alternate, so that tests meet both.
		own.Looks++
		if (own.Token+int64(own.Looks))%2 == 1 {
			return nil, notFound
		}
		state = claimState{ID: own.ID, Status: claimbook.Expired}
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
		l := s.claims.Line(t, query.Get("id"))
		claims = slices.Concat(l.Holders, l.Waiters)
	} else {
		for who := range s.claims.Leases {
			if !differs("actorId", who.ID) {
				claims = append(claims, s.claims.LeasesOf(who)...)
			}
		}
		slices.SortFunc(claims, claimbook.ByToken)
	}
	claims = slices.DeleteFunc(claims, func(held *claim) bool {
		return (t != nil && held.Line.Table != t) || differs("id", held.Line.ID) ||
			differs("actorId", held.Owner.ID) || differs("actorKind", held.Owner.Kind) ||
			differs("capabilityId", held.CapabilityID) || query.Has("onBehalfOfId") ||
			(query.Has("field") && !held.Fields.Overlaps(claimbook.FieldSet{query.Get("field")})) ||
			c.caller.authorize(held.Line.Table, "read") != nil || !c.caller.seesLine(held.Line)
	})
	return object{"object": "list", "data": s.showClaims(claims), "has_more": false, "next_cursor": nil}, nil
}
