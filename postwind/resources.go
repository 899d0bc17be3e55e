package postwind

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/postwind/api"
)

// Domain is a sending domain: ID and Status. The shape is inferred, so both may be empty.
type Domain = api.Domain

// Domains verifies sending domains.
type Domains struct{ pipe *pipeline.Pipeline }

// Verify has a domain checked. The route is inferred:
// POST /api/v1/projects/{projectID}/domains/{id}/verify.
// It looks for no twin, since a second check creates nothing.
func (s Domains) Verify(ctx context.Context, projectID, id string, opts ...WriteOption) (Domain, error) {
	req := pipeline.Built(api.NewVerifyDomainRequest(s.pipe.Server(), projectID, id, nil))
	return act[Domain](ctx, s.pipe, req.Checking("project id", projectID).Checking("domain id", id), collect(opts))
}

// act sends a request whose success may come with an empty body.
func act[R any](ctx context.Context, pipe *pipeline.Pipeline, req pipeline.Request, o *pipeline.Options) (reply R, err error) {
	_, err = pipe.Send(ctx, pipeline.Call{Request: req, Options: *o, Accept: func(answer pipeline.Reply) error {
		if len(answer.Body) == 0 {
			return nil
		}
		return codec.Unmarshal(answer.Body, &reply)
	}})
	return reply, err
}

// checkName refuses what encoding/json would alter in silence.
func checkName(name string) error {
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name %q is not valid UTF-8", name)
	}
	return nil
}
