package ablotest

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

func init() { routes["POST /api/v1/capabilities"] = (*Server).mintCapability }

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
	if c.caller.keyPrefix != "sk" { // Guess: the code is not published.
		return nil, deny("capability.mint")
	}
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
	life := s.config.maxKeyLife
	if float64(body.TTLSeconds) < life.Seconds() {
		life = time.Duration(body.TTLSeconds) * time.Second
	}
	minted := &participant{
		actor: actor{body.ParticipantKind, body.ParticipantID}, keyPrefix: "rk", syncGroups: body.SyncGroups, operations: operations,
		capabilityID: s.newID("cap_"), expiresAt: time.Now().Add(s.clock.lasts(life)),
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
	token := s.newID("rk_")
	s.callers[token] = minted
	c.status = http.StatusCreated
	return object{
		"capabilityId": minted.capabilityID, "token": token, "expiresAt": s.clock.iso(minted.expiresAt),
		"organizationId": organizationID, "branchRoot": false, "scope": minted.authority(), "userMeta": body.UserMeta,
	}, nil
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
	return nil
}

// expandGrants checks each "<model>.<verb>", and adds the read that a write implies.
func (s *Server) expandGrants(asked []string) ([]string, *refusal) {
	grants := []string{}
	for _, grant := range asked {
		model, verb, _ := strings.Cut(grant, ".")
		if model == "" || !slices.Contains([]string{"read", "create", "update", "delete"}, verb) {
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
