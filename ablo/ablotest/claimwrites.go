package ablotest

import "net/http"

// checkClaims refuses a commit if any operation fails on a claim or a token.
// Guess: the order is the named claim, others' claims, the token, then stale guards.
func (s *Server) checkClaims(c *commit) *refusal {
	s.claims.catchUp() // a slow write has waited since its request began
	for i := range c.operations {
		op := &c.operations[i]
		l := s.claims.line(op.table, op.ID)
		if op.ClaimID != "" {
			op.claim = s.claims.named(c.caller.actor, op.ClaimID, l)
			if !s.claims.reachable(op.claim) || op.claim.status != claimActive {
				return refuseLost(op.claim)
			}
			c.noteClaim(op.claim)
		}
		// Guess: a field claim leaves the other fields open to everyone.
		if len(l.holders) > 0 {
			if holder := rival(l.holders, c.caller.actor, op.premise().Fields); holder != nil {
				return s.refuseHeld("entity_claimed", holder)
			}
		}
		// Guess: a token from another row gets the code of a stale one.
		if op.FenceToken != nil && !s.claims.admits(l, *op.FenceToken) {
			return refuse(http.StatusConflict, "fence_token_stale", "Token %v is not current for row %q of %s.", *op.FenceToken, op.ID, op.Model)
		}
	}
	return nil
}

// admits reports whether a token was granted on a row and is not below its high-water mark.
func (b *claimBook) admits(l *line, token float64) bool {
	return token >= float64(max(1, l.highWater)) && token <= float64(len(b.grants)) && b.grants[int(token)-1] == l
}

// noteClaim keeps a claim for the commit's record.
func (c *commit) noteClaim(held *claim) {
	for _, noted := range c.claims {
		if noted["id"] == held.id {
			return
		}
	}
	target := object{"scope": "row", "model": held.line.table.name, "id": held.line.id}
	if len(held.fields) > 0 {
		target["fields"] = held.fields
	}
	c.claims = append(c.claims, object{"id": held.id, "target": target, "fenceToken": held.token})
}

// settleClaims follows an applied commit.
// Guess: the high-water mark moves at a fenced write, and is one mark for all of a row's fields.
func (s *Server) settleClaims(c *commit) {
	for i := range c.operations {
		op := &c.operations[i]
		if op.held {
			continue
		}
		if op.FenceToken != nil {
			l := s.claims.line(op.table, op.ID)
			l.highWater = max(l.highWater, int64(*op.FenceToken))
		}
		if s.config.writesEndClaims && op.claim != nil && op.claim.live() {
			s.claims.end(op.claim, claimCanceled)
		}
	}
}
