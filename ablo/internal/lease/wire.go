package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// urgent is for a request that keeps a lease in order. It never waits behind
// other callers, and leaves no unknown outcome, since a lease is withdrawn or runs out.
func urgent() *pipeline.Options { return &pipeline.Options{Harmless: true, Urgent: true} }

func wireTTL(ttl time.Duration) string { return fmt.Sprintf("%dms", ttl.Milliseconds()) }

func isHeartbeat(beat *api.ClaimHeartbeat) bool { return beat.Status != "" }

// isGone reports whether the server says that it has no such lease for us.
func isGone(err error) bool { return errors.Is(err, ErrLost) || errors.Is(err, pipeline.ErrNotFound) }

// isFinal reports whether the server has refused a request in a way that no repeat would cure.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[interface {
		error
		Retryable() bool
	}](err)
	return refused && !refusal.Retryable()
}

// State reads a claim of pipe's participant.
func State(ctx context.Context, pipe *pipeline.Pipeline, id string, o *pipeline.Options) (api.ClaimState, error) {
	req := pipeline.Built(api.NewGetClaimRequest(pipe.Server(), id)).Checking("claim id", id)
	state, _, err := pipeline.Fetch(ctx, pipe, req, o, func(s *api.ClaimState) bool { return s.Status != "" })
	return state, err
}

func positionOf(position *int64) int { return int(*cmp.Or(position, new(int64(0)))) }
