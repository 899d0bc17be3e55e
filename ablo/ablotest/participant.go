package ablotest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// APIKey is a made-up secret key that every [Server] accepts.
const APIKey = "sk_ablotest"

// ManagementKey is a made-up management key that every [Server] accepts. It manages branches and has no access to data.
const ManagementKey = "mk_ablotest"

const (
	organizationID = "org_ablotest"
	projectID      = "proj_ablotest"
	rootBranchID   = "br_ablotest"
)

// actor is who made a change. It is also the scope of an idempotency key.
type actor struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

func (a actor) String() string { return a.Kind + ":" + a.ID }

// participant is the caller behind an API key. It does not change once made.
type participant struct {
	actor
	keyPrefix  string   // "sk", "rk", "ek", "pk" or "mk"
	syncGroups []string // never nil
	operations []string // never nil; empty means unrestricted

	capabilityID string  // of a minted key
	branch       *branch // nil on the root
	noRows       bool    // a control-plane key
}

// authority is the wire form of a participant's grant.
type authority struct {
	OrganizationID    string    `json:"organizationId"`
	ProjectID         string    `json:"projectId"`
	BranchID          string    `json:"branchId"`
	SyncGroups        []string  `json:"syncGroups"`
	Operations        []string  `json:"operations"`
	ParticipantKind   string    `json:"participantKind"`
	ParticipantID     string    `json:"participantId"`
	DeliveryPartition *struct{} `json:"deliveryPartition"`
}

func (p *participant) authority() authority {
	return authority{
		OrganizationID: organizationID, ProjectID: projectID, BranchID: p.branchID(),
		SyncGroups: p.syncGroups, Operations: p.operations, ParticipantKind: p.Kind, ParticipantID: p.ID,
	}
}

func (p *participant) branchID() string {
	if p.branch == nil {
		return rootBranchID
	}
	return p.branch.id
}

func (s *Server) showIdentity(c *call) (any, *refusal) {
	p := c.caller
	return object{
		"participantKind": p.Kind, "participantId": p.ID, "accountScope": organizationID, "projectId": projectID,
		"branchId": p.branchID(), "branchRoot": p.branch == nil, "syncGroups": p.syncGroups, "deliveryPartition": nil,
		"authority": p.authority(), "userMeta": object{},
	}, nil
}

// authenticate is the one place where a bearer key becomes a participant.
func (s *Server) authenticate(r *http.Request) (*participant, *refusal) {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || key == "" {
		return nil, refuse(http.StatusUnauthorized, "auth_no_credentials", "The request has no bearer key.")
	}
	if caller, ok := s.callers[key]; ok {
		if refused := s.checkLive(caller); refused != nil {
			return nil, refused
		}
		return caller, nil
	}
	// Taken for a plain key, one that was minted before a restart would lose its scope and its branch.
	if looksMinted(key) {
		return nil, refuse(http.StatusUnauthorized, "apikey_expired", "The API key was minted by an earlier run of the server.")
	}
	if len(s.config.keys) > 0 {
		return nil, refuse(http.StatusUnauthorized, "apikey_invalid", "The API key is not known.")
	}
	return s.admit(key), nil
}

func looksMinted(key string) bool {
	_, id, _ := strings.Cut(key, "_"+mintedMark)
	return uuid.Validate(id) == nil
}

// admit makes a participant for a key that the server did not mint.
func (s *Server) admit(key string) *participant {
	prefix, _, _ := strings.Cut(key, "_")
	s.callers[key] = &participant{
		actor:      plainActor(key),
		keyPrefix:  prefix,
		syncGroups: []string{"org:" + organizationID},
		operations: []string{},
	}
	return s.callers[key]
}

// Guess: a plain key is a system participant of its own.
func plainActor(key string) actor {
	digest := sha256.Sum256([]byte(key))
	return actor{Kind: "system", ID: fmt.Sprintf("key_%x", digest[:8])}
}

// authorize checks that the participant may read, create, update or delete a table's rows.
func (p *participant) authorize(t *table, verb string) *refusal {
	granted := len(p.operations) == 0 || slices.Contains(p.operations, t.scope(verb))
	if granted && !p.noRows && p.keyPrefix != "mk" && (p.keyPrefix != "pk" || verb == "read") {
		return nil
	}
	return deny(t.scope(verb))
}

func (t *table) scope(verb string) string { return strings.ToLower(t.name) + "." + verb }

func deny(scope string) *refusal {
	return refuse(http.StatusForbidden, "capability_scope_denied", "The key does not grant %s.", scope).
		with("requiredCapability", object{"scope": scope})
}
