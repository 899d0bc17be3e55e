package ablotest

import (
	"net/http"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/claimbook"
)

// checkClaims refuses a commit if any operation fails on a claim or a token.
// Guess: the order is the named claim, others' claims, the token, then stale guards.
func (s *Server) checkClaims(c *commit) *refusal {
	s.claims.CatchUp() // a slow write has waited since its request began
	for i := range c.operations {
		op := &c.operations[i]
		l := s.claims.Line(op.table, op.ID)
		if op.ClaimID != "" {
			op.claim = s.claims.Named(c.caller.owner(), op.ClaimID, l)
			if !s.claims.Reachable(op.claim) || op.claim.Status != claimbook.Active {
				return refuseLost(op.claim)
			}
			c.noteClaim(op.claim)
		}
		// Guess: a field claim leaves the other fields open to everyone.
		if holder := claimbook.Rival(l.Holders, c.caller.owner(), op.premise().Fields); holder != nil {
			return s.refuseHeld("entity_claimed", holder)
		}
		// Guess: a token from another row gets the code of a stale one.
		if op.FenceToken != nil && !s.claims.Admits(l, *op.FenceToken) {
			return refuse(http.StatusConflict, "fence_token_stale", "Token %v is not current for row %q of %s.", *op.FenceToken, op.ID, op.Model)
		}
	}
	return nil
}

// noteClaim keeps a claim for the commit's record.
func (c *commit) noteClaim(held *claim) {
	for _, noted := range c.claims {
		if noted["id"] == held.ID {
			return
		}
	}
	target := object{"scope": "row", "model": held.Line.Table.name, "id": held.Line.ID}
	if len(held.Fields) > 0 {
		target["fields"] = held.Fields
	}
	c.claims = append(c.claims, object{"id": held.ID, "target": target, "fenceToken": held.Token})
}

// settleClaims runs after a commit is applied. It raises high-water marks and, if so configured, ends the claims used.
// Guess: the high-water mark moves at a fenced write, and is one mark for all of a row's fields.
func (s *Server) settleClaims(c *commit) {
	for i := range c.operations {
		op := &c.operations[i]
		if op.held {
			continue
		}
		if op.FenceToken != nil {
			l := s.claims.Line(op.table, op.ID)
			l.HighWater = max(l.HighWater, int64(*op.FenceToken))
		}
		if s.config.writesEndClaims && op.claim != nil && op.claim.Live() {
			s.claims.End(op.claim, claimbook.Canceled)
		}
	}
}
