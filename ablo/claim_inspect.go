package ablo

import (
	"context"
	"errors"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
)

type (
	// ClaimInfo is a claim or a place in line, as others see it: ID, Actor,
	// ParticipantKind, CapabilityID, OnBehalfOfID, OnBehalfOfKind, Status, Position,
	// Target, Field, Description, Meta, FenceToken and ExpiresAt (Unix milliseconds).
	ClaimInfo = api.Claim
	// ClaimState is the ID, Status, Position, ExpiresAt and FenceToken of one of your own claims.
	ClaimState = api.ClaimState
)

// Claims inspects claims and their wait-lines.
type Claims struct{ client *Client }

// ClaimQuery selects claims. Every field is optional.
type ClaimQuery struct {
	// Model and RowID together also list the row's waiters, after its holders.
	Model, RowID, Field string
	// ActorKind is "user", "agent" or "system".
	ActorID, ActorKind         string
	OnBehalfOfID, CapabilityID string
}

// List returns the live claims that the key may see. An empty list does not prove a row free.
func (s Claims) List(ctx context.Context, q ClaimQuery, opts ...CallOption) ([]ClaimInfo, error) {
	o := collect(opts)
	o.Refuse(checkChoice("query's ActorKind", api.ParticipantKind(q.ActorKind), "user, agent or system"))
	req := built(api.NewListClaimsRequest(s.client.pipe.Server(), &api.ListClaimsParams{
		Model: optional(q.Model), ID: optional(q.RowID), Field: optional(q.Field),
		ActorID: optional(q.ActorID), ActorKind: optional(api.ParticipantKind(q.ActorKind)),
		OnBehalfOfID: optional(q.OnBehalfOfID), CapabilityID: optional(q.CapabilityID),
	}))
	list, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(l *api.ClaimList) bool { return l.Data != nil })
	if list.HasMore {
		return list.Data, errors.New("ablo: the list of claims is incomplete and Ablo cannot page it: narrow the query")
	}
	return list.Data, err
}

// Get returns the state of a claim that this client or its key took. Any other gives [ErrNotFound].
func (s Claims) Get(ctx context.Context, claimID string, opts ...CallOption) (ClaimState, error) {
	o := collect(opts)
	for _, participant := range s.client.holder().Minted() {
		if state, err := lease.State(ctx, s.client.pipe.As(participant), claimID, &o.Options); !errors.Is(err, ErrNotFound) {
			return state, err
		}
	}
	return lease.State(ctx, s.client.pipe, claimID, &o.Options)
}

// Reorder moves the given waiters, from [Claims.List], to the front of a row's
// line in that order, and reports whether the server did so. It needs a privileged key.
func (s Claims) Reorder(ctx context.Context, model, rowID string, first []ClaimInfo, opts ...CallOption) (bool, error) {
	o := collect(opts)
	var body api.ReorderRequest
	for _, waiter := range first {
		o.Refuse(checkText("waiter's ID or Actor", waiter.ID, waiter.Actor))
		body.Order = append(body.Order, api.Waiter{ClaimID: waiter.ID, HeldBy: waiter.Actor})
	}
	req := built(api.NewReorderModelClaimQueueRequest(s.client.pipe.Server(), model, rowID, body))
	reply, _, err := fetch(ctx, s.client.pipe, req.Checking("model name", model).Checking("row id", rowID), &o.Options,
		func(r *api.ClaimReorder) bool { return r.Object != "" || r.Reordered })
	return reply.Reordered, err
}
