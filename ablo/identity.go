package ablo

import (
	"context"
	"fmt"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Identity is who a key acts as: ParticipantKind and ParticipantID, its
// organization (AccountScope), ProjectID, BranchID, SyncGroups and Authority.
type Identity = api.Identity

// Identity returns who the client acts as outside its claims and streams. Any kind of key may ask.
func (c *Client) Identity(ctx context.Context, opts ...CallOption) (Identity, error) {
	o := collect(opts)
	who, _, err := fetchIdentity(ctx, c.pipe, &o.Options)
	return who, err
}

func fetchIdentity(ctx context.Context, pipe *pipeline.Pipeline, o *pipeline.Options) (Identity, pipeline.Result, error) {
	// Guess: this route, which Ablo's OpenAPI document lacks, answers with the members of a key's scope.
	req := built(api.NewGetIdentityRequest(pipe.Server()))
	return fetch(ctx, pipe, req, o, func(i *Identity) bool { return i.ParticipantKind != "" })
}

// identify names the owner of the idempotency keys that pipe sends. Stored outcomes hold a digest of the name.
func identify(ctx context.Context, pipe *pipeline.Pipeline) (string, pipeline.Result, error) {
	who, result, err := fetchIdentity(ctx, pipe, &pipeline.Options{Prompt: true})
	return fmt.Sprintf("%q %q %q %q", who.AccountScope, who.BranchID, who.ParticipantKind, who.ParticipantID), result, err
}
