package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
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
func WithParticipant(p Participant) Option {
	scope := mint.Scope{Groups: slices.Clone(p.Groups), Operations: slices.Clone(p.Operations), User: p.OnBehalfOf}
	err := cmp.Or(checkKeyGroups(p.Groups), checkGrants(p.Operations), checkText("OnBehalfOf", p.OnBehalfOf))
	if !scope.Narrow() { // a tenant's empty list of groups must not open everything
		err = errors.New("WithParticipant needs Groups, Operations or OnBehalfOf")
	}
	return func(s *settings) error {
		s.participant = scope
		return err
	}
}

// explainHidden rewrites a refusal that a minted participant got for a row, if
// its scope is the cause. as is that participant, or nil if it is not at hand.
func (m *anyModel) explainHidden(ctx context.Context, as *pipeline.Pipeline, id string, err error) error {
	refused, isRefusal := err.(*refusal.Error) //nolint:errorlint // a wrapper may carry an outcome, which must stay
	if !isRefusal || m.client.settings.exclusiveKey {
		return err
	}
	explained := *refused
	if refused.Code == CodeCapabilityScopeDenied {
		explained.Message = "the client's minted participant is denied, and the row may be hidden from it: " + mint.Advice + ": " + refused.Message
		return &explained
	}
	// A scoped client must not learn which rows other tenants have.
	if !errors.Is(err, ErrNotFound) || refused.Code == CodeClaimNotFound || m.client.settings.participant.Narrow() {
		return err
	}
	_, keyErr := read.Reader{Pipe: m.client.pipe, Options: pipeline.Options{}}.Row(ctx, m.name, id)
	if errors.Is(keyErr, ErrNotFound) {
		return err
	}
	if keyErr != nil {
		return fmt.Errorf("ablo: row %q is missing, or hidden from the client's participant (see WithParticipant), and a read to tell which failed: %w", id, keyErr)
	}
	if as != nil {
		_, again := read.Reader{Pipe: as, Options: pipeline.Options{}}.Row(ctx, m.name, id)
		if again == nil {
			return err // the row was created in between, or another row is the missing one
		}
	}
	explained.Code, explained.Message = CodeCapabilityScopeDenied, mint.HiddenRow(m.name, id)
	return &explained
}
