package ablotest

import (
	"net/http"
	"slices"
)

// Guess: the default life is not published.
const defaultEphemeralSeconds = 900

type ephemeralRequest struct {
	User struct {
		ID string `json:"id"`
	} `json:"user"`
	OrganizationID   string   `json:"organizationId"`
	SchemaProjectID  string   `json:"schemaProjectId"`
	SchemaOwnerOrgID string   `json:"schemaOwnerOrgId"`
	SyncGroups       []string `json:"syncGroups"`
	Operations       []string `json:"operations"`
	Verbs            []string `json:"activeSchemaOperations"`
	ControlPlaneOnly bool     `json:"controlPlaneOnly"`
	TTLSeconds       int64    `json:"ttlSeconds"`
}

func (r ephemeralRequest) validate() *refusal {
	grants := min(len(r.Operations), 1) + min(len(r.Verbs), 1)
	if r.ControlPlaneOnly {
		grants++
	}
	switch {
	case r.User.ID == "":
		return invalid("invalid_body", "user.id", "The key needs a user.")
	case grants != 1:
		return invalid("invalid_body", "operations", "Give one of operations, activeSchemaOperations and controlPlaneOnly.")
	case slices.ContainsFunc(r.Verbs, func(verb string) bool { return !slices.Contains(grantVerbs, verb) }):
		return invalid("invalid_body", "activeSchemaOperations", "A verb is not read, create, update or delete.")
	case (r.SchemaProjectID == "") != (r.SchemaOwnerOrgID == ""):
		return invalid("invalid_body", "schemaProjectId", "schemaProjectId and schemaOwnerOrgId go together.")
	case r.TTLSeconds < 1:
		return invalid("invalid_body", "ttlSeconds", "ttlSeconds is not a positive integer.")
	case r.OrganizationID != "" && r.OrganizationID != organizationID:
		return deny("organization:act-as")
	}
	return checkMintedGroups(r.SyncGroups)
}

func (s *Server) mintEphemeralKey(c *call) (any, *refusal) {
	body := ephemeralRequest{TTLSeconds: defaultEphemeralSeconds}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	if refused := body.validate(); refused != nil {
		return nil, refused
	}
	for _, t := range s.tables {
		for _, verb := range body.Verbs {
			body.Operations = append(body.Operations, t.scope(verb))
		}
	}
	operations, refused := s.expandGrants(body.Operations)
	if refused != nil {
		return nil, refused
	}
	user := participant{
		actor: actor{"user", body.User.ID}, keyPrefix: "ek", syncGroups: body.SyncGroups, operations: operations,
		branch: c.caller.branch, noRows: len(operations) == 0,
	}
	if len(user.syncGroups) == 0 {
		user.syncGroups = []string{"org:" + organizationID, user.String()}
	}
	key, token := s.mint(user, s.keyLife(body.TTLSeconds))
	c.status = http.StatusCreated
	reply := object{
		"object": "ephemeral_key", "id": key.capabilityID, "token": token, "expiresAt": s.clock.iso(key.expiresAt),
		"organizationId": organizationID, "participantId": user.ID, "projectId": projectID, "branchId": user.branchID(),
		"branchRoot": user.branch == nil, "syncGroups": user.syncGroups, "deliveryPartition": nil, "operations": operations,
	}
	if body.ControlPlaneOnly {
		reply["controlPlaneOnly"] = true
	}
	return reply, nil
}
