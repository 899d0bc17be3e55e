package mint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
)

// Scope is what a participant is minted with. The zero value asks for a wide key with the default groups.
type Scope struct {
	// Groups must be granted, or the mint fails. Wanted are asked for too, and may be left out.
	Groups, Wanted []string
	Operations     []string
	User           string
	// Name starts the id of a participant for claims or a stream. It grants nothing, so Key leaves it out.
	Name string
}

// Key is equal for two scopes that ask for the same.
func (s Scope) Key() string {
	return fmt.Sprintf("%q%q%q%q", set(s.Groups), set(s.Wanted), set(s.Operations), s.User)
}

// Narrow reports whether the scope is meant to see less than the secret key does.
func (s Scope) Narrow() bool { return len(s.Groups)+len(s.Operations) > 0 || s.User != "" }

func (s Scope) request(id string) api.CapabilityRequest {
	body := api.CapabilityRequest{
		ParticipantKind: api.ParticipantKindAgent,
		ParticipantID:   id,
		SyncGroups:      set(slices.Concat(s.Groups, s.Wanted)),
		Operations:      withReads(s.Operations),
		WideScope:       len(s.Operations) == 0,
		TTLSeconds:      int64(keyLife.Seconds()),
	}
	if s.User != "" {
		body.OnBehalfOf = new(api.Delegation)
		body.OnBehalfOf.User.ID = s.User
	}
	return body
}

// withReads adds the reading of each model, which the client's writes and claims depend on.
func withReads(operations []string) []string {
	all := slices.Clone(operations)
	for _, operation := range operations {
		all = append(all, operation[:strings.LastIndex(operation, ".")+1]+"read")
	}
	return set(all)
}

// Lacking returns the groups that a grant leaves out, or none if it does not list its groups.
func Lacking(granted api.Authority, groups []string) []string {
	if granted.SyncGroups == nil {
		return nil
	}
	has := set(granted.SyncGroups)
	return slices.DeleteFunc(slices.Clone(groups), func(group string) bool {
		_, found := slices.BinarySearch(has, group)
		return found
	})
}

func set(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// Advice tells the user how to let a minted participant see a row.
const Advice = "give the participant the row's group and the operation with WithParticipant"

// HiddenRow explains that a minted participant cannot see a row.
func HiddenRow(model, id string) string {
	return fmt.Sprintf("row %q of %s is visible to the client's key and hidden from its minted participant: %s", id, model, Advice)
}
