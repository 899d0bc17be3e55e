package ablotest

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/claimbook"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

type (
	claim = claimbook.Claim[*table]
	line  = claimbook.Line[*table]
)

func (p *participant) owner() claimbook.Owner { return claimbook.Owner(p.actor) }

const (
	defaultClaimTTL = time.Minute
	largestClaimTTL = math.MaxInt32 * time.Millisecond
)

var (
	ttlText  = regexp.MustCompile(`^(\d+(?:\.\d+)?)(ms|s|m|h)$`)
	ttlUnits = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour}
)

// sentTTL is a number of seconds, a number and a unit in a string, or absent.
type sentTTL struct {
	TTL json.RawMessage `json:"ttl"`
}

func (t sentTTL) absent() bool { return t.TTL == nil || string(t.TTL) == "null" }

// leaseLength returns a ttl as capped, on the local clock.
func (s *Server) leaseLength(sent sentTTL) (time.Duration, *refusal) {
	length := float64(defaultClaimTTL)
	if !sent.absent() {
		v := jsonvalue.Parse(string(sent.TTL))
		length = 0
		if v.Kind == jsonvalue.Number {
			length = v.Number * float64(time.Second)
		} else if parts := ttlText.FindStringSubmatch(v.Text); parts != nil {
			number, _ := strconv.ParseFloat(parts[1], 64) // out of range gives an infinity, refused below
			length = number * float64(ttlUnits[parts[2]])
		}
	}
	if length < 1 || length > float64(largestClaimTTL) {
		return 0, invalid("invalid_body", "ttl", "ttl is not seconds, or one number and one unit, above zero and up to %dms.", math.MaxInt32)
	}
	return s.clock.lasts(min(time.Duration(math.Round(length)), s.config.maxClaimTTL)), nil
}

type claimTarget struct {
	Model  string   `json:"model"`
	ID     string   `json:"id"`
	Field  string   `json:"field,omitempty"`
	Fields []string `json:"fields,omitempty"`
	Meta   fields   `json:"meta,omitempty"`
}

type claimRequest struct {
	sentTTL
	ClaimID     string      `json:"claimId"`
	Target      claimTarget `json:"target"`
	Reason      string      `json:"reason"`
	Description string      `json:"description"`
	Meta        fields      `json:"meta"`
	Queue       bool        `json:"queue"`
	Snapshot    bool        `json:"snapshot"`
}

// claimableLine returns the line of a row. Guess: claiming takes the grant to update.
func (s *Server) claimableLine(caller *participant, model, id string) (*line, *refusal) {
	if model == "" || id == "" {
		return nil, invalid("malformed_claim", "target", "A claim takes a model and an id.")
	}
	t, refused := s.table(model, "unknown_model")
	if refused != nil {
		return nil, refused
	}
	l := s.claims.Line(t, id)
	if !caller.seesLine(l) { // Guess: a claim is refused as a write is.
		return nil, denySubject()
	}
	return l, caller.authorize(t, "update")
}

func (s *Server) newClaim(c *call, body claimRequest) (made *claim, refused *refusal) {
	made = &claim{ID: body.ClaimID, Owner: c.caller.owner(), CapabilityID: c.caller.capabilityID, Fields: body.Target.Fields, Meta: body.Meta}
	model, id := cmp.Or(c.PathValue("model"), body.Target.Model), cmp.Or(c.PathValue("id"), body.Target.ID)
	made.Line, refused = s.claimableLine(c.caller, model, id)
	if refused != nil {
		return nil, refused
	}
	made.TTL, refused = s.leaseLength(body.sentTTL)
	if refused != nil {
		return nil, refused
	}
	if field := body.Target.Field; field != "" && !made.Fields.Has(field) {
		made.Fields = append(made.Fields, field)
	}
	if slices.ContainsFunc(made.Fields, func(name string) bool { return name == "" || strings.Contains(name, ",") }) {
		return nil, invalid("malformed_claim", "target.fields", "A field name is empty or has a comma.")
	}
	if made.Meta == nil {
		made.Meta = body.Target.Meta
	}
	var described string
	_ = json.Unmarshal(made.Meta["description"], &described) // anything but a string is no description
	made.Description = cmp.Or(body.Description, described, body.Reason, "editing")
	if made.ID == "" {
		made.ID = s.newID("claim_")
	}
	// Guess: ids are scoped to the participant, and a live one names one row.
	if other := s.claims.Find(c.caller.owner(), made.ID); other != nil && other.Live() && other.Line != made.Line {
		return nil, invalid("malformed_claim", "claimId", "Claim %q is on another row.", made.ID)
	}
	return made, nil
}

func (s *Server) acquireClaim(c *call) (any, *refusal) {
	var body claimRequest
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	wanted, refused := s.newClaim(c, body)
	if refused != nil {
		return nil, refused
	}
	noteClaim(c, wanted.Line)
	got, obstacle := s.claims.Acquire(wanted, body.Queue)
	if got == nil {
		return nil, s.refuseHeld("claim_conflict", obstacle) // Guess: writes get the other code.
	}
	reply := object{"id": got.ID, "object": "claim", "status": got.Status}
	if got.Status == claimbook.Queued {
		c.status = http.StatusAccepted
		reply["position"], reply["expiresAt"] = got.Position(), s.clock.millis(obstacle.Deadline)
		reply["heldBy"], reply["heldByClaim"] = obstacle.Owner.String(), s.showHolder(obstacle)
		if !s.legacy() {
			reply["heldByKind"], reply["heldByClaimId"] = obstacle.Owner.Kind, obstacle.ID
		}
		return reply, nil
	}
	c.status = http.StatusCreated
	reply["fenceToken"], reply["expiresAt"], reply["claim"] = got.Token, s.clock.millis(got.Deadline), s.showClaim(got)
	if r := got.Line.Table.visible[got.Line.ID]; body.Snapshot && !s.legacy() && (!r.exists() || r.checkReadable() == nil) {
		reply["snapshot"] = object{"data": r, "readAt": s.log.published}
	}
	return reply, nil
}

// ownClaim returns the caller's claim that the path names, or nil. On a row's
// route, an id narrows the choice.
func (s *Server) ownClaim(c *call, id string) (*claim, *refusal) {
	if named := c.PathValue("claimId"); named != "" {
		return s.claims.Find(c.caller.owner(), named), nil
	}
	l, refused := s.claimableLine(c.caller, c.PathValue("model"), c.PathValue("id"))
	if refused != nil {
		return nil, refused
	}
	if id == "" {
		return l.Of(c.caller.owner()), nil
	}
	return s.claims.Named(c.caller.owner(), id, l), nil
}

func (s *Server) releaseClaim(c *call) (any, *refusal) {
	own, refused := s.ownClaim(c, "")
	if own != nil {
		noteClaim(c, own.Line)
	}
	released := s.claims.Reachable(own)
	if released {
		s.claims.End(own, claimbook.Canceled)
	}
	return object{"object": "claim_release", "released": released}, refused
}

type heartbeatRequest struct {
	sentTTL
	ClaimID string `json:"claimId"`
	Details fields `json:"details"`
}

func (s *Server) decodeHeartbeat(c *call) (body heartbeatRequest, ttl time.Duration, refused *refusal) {
	refused = c.decode(&body)
	if refused == nil {
		ttl, refused = s.leaseLength(body.sentTTL)
	}
	return body, ttl, refused
}

func (s *Server) heartbeat(c *call) (any, *refusal) {
	body, ttl, refused := s.decodeHeartbeat(c)
	if refused != nil {
		return nil, refused
	}
	own, refused := s.ownClaim(c, body.ClaimID)
	if refused != nil {
		return nil, refused
	}
	if !s.claims.Reachable(own) { // Guess: an unknown id is lost too.
		return nil, refuseLost(own)
	}
	if own.Status == claimbook.Queued && body.absent() {
		ttl = own.TTL
	}
	if body.Details != nil {
		meta := fields{}
		maps.Copy(meta, own.Meta)
		meta["progress"], _ = json.Marshal(body.Details) // it was decoded from JSON
		own.Meta = meta
	}
	reply := s.renew(own, ttl)
	reply["object"] = "claim_heartbeat"
	return reply, nil
}

func (s *Server) heartbeatAll(c *call) (any, *refusal) {
	_, ttl, refused := s.decodeHeartbeat(c)
	if refused != nil {
		return nil, refused
	}
	results := []object{}
	for _, lease := range s.claims.LeasesOf(c.caller.owner()) {
		if s.claims.Reachable(lease) {
			results = append(results, s.renew(lease, ttl))
		}
	}
	return object{"object": "list", "results": results}, nil
}

func (s *Server) renew(c *claim, ttl time.Duration) object {
	s.claims.Extend(c, ttl)
	ack := object{"claimId": c.ID, "status": "held", "expiresAt": s.clock.millis(c.Deadline), "queueDepth": len(c.Line.Waiters)}
	if c.Status == claimbook.Queued {
		ack["status"], ack["position"] = claimbook.Queued, c.Position()
	}
	return ack
}

// Guess: any key with an unrestricted grant may reorder, and entries that name no waiter are skipped.
func (s *Server) reorderLine(c *call) (any, *refusal) {
	var body struct {
		Order []struct {
			HeldBy  string `json:"heldBy"`
			ClaimID string `json:"claimId"`
		} `json:"order"`
	}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	l, refused := s.claimableLine(c.caller, c.PathValue("model"), c.PathValue("id"))
	if refused != nil {
		return nil, refused
	}
	if len(c.caller.operations) > 0 {
		return nil, deny("claim.reorder")
	}
	var front []*claim
	for _, entry := range body.Order {
		i := slices.IndexFunc(l.Waiters, func(w *claim) bool {
			return w.ID == entry.ClaimID && (entry.HeldBy == w.Owner.ID || entry.HeldBy == w.Owner.String())
		})
		if i >= 0 {
			front = append(front, l.Waiters[i])
			l.Waiters = slices.Delete(l.Waiters, i, i+1)
		}
	}
	l.Waiters = append(front, l.Waiters...)
	s.claims.Promote(l)
	return object{"object": "claim_reorder", "reordered": len(front) > 0}, nil
}
