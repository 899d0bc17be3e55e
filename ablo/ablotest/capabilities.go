package ablotest

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// defaultGrace is how long a rotated key goes on working.
const defaultGrace = 24 * time.Hour

type capabilityRequest struct {
	ParticipantKind string   `json:"participantKind"`
	ParticipantID   string   `json:"participantId"`
	OrganizationID  string   `json:"organizationId"`
	SyncGroups      []string `json:"syncGroups"`
	Operations      []string `json:"operations"`
	TTLSeconds      int64    `json:"ttlSeconds"`
	WideScope       bool     `json:"wideScope"`
	UserMeta        fields   `json:"userMeta"`
}

func (s *Server) mintCapability(c *call) (any, *refusal) {
	var body capabilityRequest
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	if refused := body.validate(); refused != nil {
		return nil, refused
	}
	operations, refused := s.expandGrants(body.Operations)
	if refused != nil {
		return nil, refused
	}
	minted := participant{
		actor: actor{body.ParticipantKind, body.ParticipantID}, keyPrefix: "rk", syncGroups: body.SyncGroups, operations: operations,
		branch: c.caller.branch,
	}
	if minted.ID == "" {
		minted.ID = s.newID(minted.Kind + "_")
	}
	if len(minted.syncGroups) == 0 {
		minted.syncGroups = []string{"org:" + organizationID, minted.String()}
	}
	if body.UserMeta == nil {
		body.UserMeta = fields{}
	}
	key, token := s.mint(minted, s.keyLife(body.TTLSeconds))
	c.status = http.StatusCreated
	reply := s.describeKey(key)
	reply["token"], reply["userMeta"] = token, body.UserMeta
	return reply, nil
}

func (s *Server) describeKey(key *mintedKey) object {
	return object{
		"capabilityId": key.capabilityID, "expiresAt": s.clock.iso(key.expiresAt),
		"organizationId": organizationID, "branchRoot": key.branch == nil, "scope": key.authority(),
	}
}

// Guess: the reply's shape is not published.
func (s *Server) showCapability(_ *call, key *mintedKey) (any, *refusal) {
	reply := s.describeKey(key)
	reply["active"] = s.checkLive(key.participant) == nil
	return reply, nil
}

// Guess: revoking twice succeeds twice.
func (s *Server) revokeCapability(_ *call, key *mintedKey) (any, *refusal) {
	key.revoked = true
	return object{"id": key.capabilityID, "deleted": true, "activeSessionsClosed": 0}, nil
}

// Guess: only a live rk_ key rotates, grace never lengthens its life, and its successor lives as long by default.
func (s *Server) rotateCapability(c *call, old *mintedKey) (any, *refusal) {
	body := struct {
		GraceSeconds float64 `json:"graceSeconds"`
		TTLSeconds   *int64  `json:"ttlSeconds"`
	}{GraceSeconds: defaultGrace.Seconds()}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	life := old.life
	if body.TTLSeconds != nil {
		life = s.keyLife(*body.TTLSeconds)
	}
	switch {
	case old.keyPrefix != "rk" || s.checkLive(old.participant) != nil:
		return nil, noCapability(old.capabilityID)
	case body.GraceSeconds <= 0 || life <= 0:
		return nil, invalid("invalid_body", "graceSeconds", "graceSeconds or ttlSeconds is not positive.")
	}
	grace := time.Duration(min(body.GraceSeconds, old.life.Seconds()) * float64(time.Second))
	if end := time.Now().Add(s.clock.lasts(grace)); end.Before(old.expiresAt) {
		old.expiresAt, old.rotated = end, true
	}
	key, token := s.mint(*old.participant, life)
	c.status = http.StatusCreated
	reply := s.describeKey(key)
	reply["token"] = token
	reply["rotatedFrom"] = object{"capabilityId": old.capabilityID, "expiresAt": s.clock.iso(old.expiresAt)}
	return reply, nil
}

func (r capabilityRequest) validate() *refusal {
	switch {
	case r.ParticipantKind != "agent" && r.ParticipantKind != "system":
		return invalid("invalid_participant_kind", "participantKind", "A capability is for an agent or a system.")
	case r.TTLSeconds < 1:
		return invalid("invalid_body", "ttlSeconds", "ttlSeconds is not a positive integer.")
	case r.OrganizationID != "" && r.OrganizationID != organizationID:
		return deny("organization:act-as")
	case len(r.Operations) == 0 && !r.WideScope: // Guess: wideScope lifts this, and every secret key may ask for it.
		return invalid("narrow_scope_required", "operations", "A capability takes operations, or wideScope.")
	}
	return checkMintedGroups(r.SyncGroups)
}

var grantVerbs = []string{"read", "create", "update", "delete"}

// expandGrants checks each "<model>.<verb>", and adds the read that a write implies.
func (s *Server) expandGrants(asked []string) ([]string, *refusal) {
	grants := []string{}
	for _, grant := range asked {
		model, verb, _ := strings.Cut(grant, ".")
		if model == "" || !slices.Contains(grantVerbs, verb) {
			return nil, invalid("invalid_body", "operations", "%q is not a model, a dot, and read, create, update or delete.", grant)
		}
		t, refused := s.table(model, "unknown_model")
		if refused != nil {
			return nil, refused
		}
		grants = append(grants, t.scope(verb), t.scope("read"))
	}
	slices.Sort(grants)
	return slices.Compact(grants), nil
}
