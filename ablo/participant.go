package ablo

import (
	"cmp"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/mint"
)

// Participant is the scope of a client: the rows that it sees, and what it may do to them.
type Participant struct {
	// Groups, such as "workspace:w1", replace the default sync groups. A row of
	// a model with a subject is open only to a participant that has its group.
	Groups []string
	// Operations are grants such as "task.update", which a claim needs. Each also
	// grants reading its model. With none, the key is a wide one.
	Operations []string
	// OnBehalfOf is the id of the user whom the participant acts for. Ablo 0.55 ignores it.
	OnBehalfOf string
}

// WithParticipant scopes every call, claim and stream of the client. Its own
// key, which must be an sk_ key, then only mints keys of that scope, and renews them.
//
// Idempotency keys and commit records belong to the secret key, Groups and
// OnBehalfOf together. Repeat or resume a job with the same three, in any process.
//
// It is cheap to pass to [Client.With] on every request: equal scopes share one
// minted key, and claims exclude each other whatever their scopes.
//
// Name Operations too. Without them the key is a wide one, whose groups Ablo may drop, and the mint
// then fails. Manage keys and webhooks through the client that this one was derived from.
func WithParticipant(p Participant) Option {
	scope := mint.Scope{Groups: slices.Clone(p.Groups), Operations: slices.Clone(p.Operations), User: p.OnBehalfOf}
	err := cmp.Or(checkKeyGroups(p.Groups), checkGrants(p.Operations), checkText("OnBehalfOf", p.OnBehalfOf))
	if !scope.Narrow() { // a tenant's empty list of groups must not open everything
		err = errors.New("WithParticipant needs Groups, Operations or OnBehalfOf")
	}
	return func(s *settings) error {
		name := s.participant.Name
		s.participant = scope
		s.participant.Name = name
		return err
	}
}
