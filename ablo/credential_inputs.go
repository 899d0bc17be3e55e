package ablo

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

const defaultCapabilityLife = 15 * time.Minute

// NewCapability describes a restricted key. It needs Operations or WideScope.
type NewCapability struct {
	// ParticipantID is who the key acts as. Keys with the same id share
	// idempotency keys and claims. If it is empty, the server picks a new one.
	ParticipantID string
	// System makes the participant a system and not an agent.
	System bool
	// Operations are grants such as "task.update". A write grant includes reading.
	Operations []string
	// WideScope asks for a key that Operations need not narrow.
	WideScope bool
	// SyncGroups, such as "team:7", default to the organization's and the participant's own.
	SyncGroups []string
	// TTL is rounded down to seconds, and the server may cap it. The default is 15 minutes.
	TTL time.Duration
	// OnBehalfOf is the id of the user whom an agent acts for. Ablo 0.55 ignores it.
	OnBehalfOf            string
	Label, OrganizationID string
	UserMeta              Fields
}

func (c NewCapability) wire() (api.CapabilityRequest, error) {
	ttl, err := keySeconds("TTL", cmp.Or(c.TTL, defaultCapabilityLife))
	body := api.CapabilityRequest{
		ParticipantKind: api.ParticipantKindAgent, ParticipantID: c.ParticipantID, Operations: c.Operations, WideScope: c.WideScope,
		SyncGroups: c.SyncGroups, TTLSeconds: ttl, Label: c.Label, OrganizationID: c.OrganizationID,
	}
	if c.System {
		body.ParticipantKind = api.ParticipantKindSystem
	}
	if c.OnBehalfOf != "" {
		body.OnBehalfOf = new(api.Delegation)
		body.OnBehalfOf.User.ID = c.OnBehalfOf
	}
	switch {
	case err != nil:
	case len(c.Operations) == 0 && !c.WideScope: // an empty grant would be an unrestricted one
		err = errors.New("a capability needs Operations, or WideScope")
	case c.System && c.OnBehalfOf != "":
		err = errors.New("only an agent acts on behalf of a user")
	case len(c.UserMeta) > 0:
		body.UserMeta, err = rowjson.Encode(c.UserMeta)
	}
	return body, cmp.Or(err, checkGrants(c.Operations), checkKeyGroups(c.SyncGroups),
		checkText("ParticipantID, OnBehalfOf, Label or OrganizationID", c.ParticipantID, c.OnBehalfOf, c.Label, c.OrganizationID))
}

// NewEphemeralKey describes a key for one end user. It needs a UserID and
// exactly one of Operations, EveryModel and ControlPlaneOnly.
type NewEphemeralKey struct {
	UserID  string
	TeamIDs []string
	// Operations are grants such as "task.update".
	Operations []string
	// EveryModel grants verbs ("read", "create", "update", "delete") on each model of the active schema.
	EveryModel []string
	// ControlPlaneOnly grants no access to rows.
	ControlPlaneOnly bool
	// SyncGroups default to the organization's and the user's own.
	SyncGroups []string
	// TTL is rounded down to seconds. Zero leaves it to the server.
	TTL                   time.Duration
	Label, OrganizationID string
	// SchemaProjectID and SchemaOwnerOrgID together name another project's schema.
	SchemaProjectID, SchemaOwnerOrgID string
}

func (k NewEphemeralKey) wire() (api.EphemeralKeyRequest, error) {
	ttl, err := keySeconds("TTL", k.TTL)
	body := api.EphemeralKeyRequest{
		User: api.User{ID: k.UserID, TeamIDs: k.TeamIDs}, Operations: k.Operations, ControlPlaneOnly: k.ControlPlaneOnly,
		SyncGroups: k.SyncGroups, TTLSeconds: ttl, Label: k.Label, OrganizationID: k.OrganizationID,
		SchemaProjectID: k.SchemaProjectID, SchemaOwnerOrgID: k.SchemaOwnerOrgID,
	}
	for _, verb := range k.EveryModel {
		if !api.SchemaOperation(verb).Valid() {
			return body, fmt.Errorf("EveryModel takes read, create, update and delete, not %q", verb)
		}
		body.ActiveSchemaOperations = append(body.ActiveSchemaOperations, api.SchemaOperation(verb))
	}
	grants := slices.DeleteFunc([]bool{len(k.Operations) > 0, len(k.EveryModel) > 0, k.ControlPlaneOnly}, func(set bool) bool { return !set })
	switch {
	case k.UserID == "":
		err = errors.New("an ephemeral key needs a UserID")
	case len(grants) != 1:
		err = errors.New("an ephemeral key needs exactly one of Operations, EveryModel and ControlPlaneOnly")
	case (k.SchemaProjectID == "") != (k.SchemaOwnerOrgID == ""):
		err = errors.New("SchemaProjectID and SchemaOwnerOrgID go together")
	}
	return body, cmp.Or(err, checkGrants(k.Operations), checkKeyGroups(k.SyncGroups), checkText("id in TeamIDs", k.TeamIDs...),
		checkText("UserID, Label or OrganizationID", k.UserID, k.Label, k.OrganizationID),
		checkText("SchemaProjectID or SchemaOwnerOrgID", k.SchemaProjectID, k.SchemaOwnerOrgID))
}

// grantPattern spells out the spaces that \s covers in Ablo's JavaScript and not in Go.
var grantPattern = regexp.MustCompile(`^[^.\s\v\pZ\x{FEFF}]+\.(read|create|update|delete)$`)

func checkGrants(grants []string) error {
	for _, grant := range grants {
		if !grantPattern.MatchString(grant) {
			return fmt.Errorf(`the operation %q is not a model, a dot and a verb (read, create, update or delete), such as "task.read"`, grant)
		}
	}
	return checkText("name of an operation", grants...)
}

// checkKeyGroups also allows "default", which a key may have and a premise may not.
func checkKeyGroups(groups []string) error {
	for _, group := range groups {
		if err := checkGroup(group); err != nil && group != "default" {
			return err
		}
	}
	return nil
}

// Rotation adjusts [Credentials.Rotate]. Times are rounded down to seconds.
type Rotation struct {
	// Grace is how long the old key keeps working. Zero means the server's 24 hours.
	Grace time.Duration
	// NoGrace ends the old key after one second, the least that Ablo allows.
	// To end it sooner, follow with [Credentials.Revoke].
	NoGrace bool
	// TTL is the new key's life. Zero leaves it to the server.
	TTL time.Duration
}

func (r Rotation) wire() (api.RotateRequest, error) {
	ttl, ttlErr := keySeconds("TTL", r.TTL)
	grace, err := keySeconds("grace period", r.Grace)
	if r.NoGrace {
		grace = 1
	}
	body := api.RotateRequest{TTLSeconds: ttl, GraceSeconds: optional(grace)}
	if r.NoGrace && r.Grace != 0 {
		err = errors.New("a rotation takes Grace or NoGrace, not both")
	}
	return body, cmp.Or(err, ttlErr)
}
