package ablo

import (
	"context"

	"github.com/surewrite/surewrite/ablo/api"
)

// Identity is who a key acts as: ParticipantKind and ParticipantID, its
// organization (AccountScope), ProjectID, BranchID, SyncGroups and Authority.
type Identity = api.Identity

// Identity returns who the client's own key acts as. Any kind of key may ask.
func (c *Client) Identity(ctx context.Context, opts ...CallOption) (Identity, error) {
	o := collect(opts)
	// Guess: this route, which Ablo's OpenAPI document lacks, answers with the members of a key's scope.
	req := built(api.NewGetIdentityRequest(c.pipe.Server()))
	who, _, err := fetch(ctx, c.pipe, req, &o.Options, func(i *Identity) bool { return i.ParticipantKind != "" })
	return who, err
}
