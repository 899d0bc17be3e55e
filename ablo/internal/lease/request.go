package lease

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Request says what to claim, and how long to wait for it.
type Request struct {
	// Client is the pipeline of the client that asks.
	Client *pipeline.Pipeline
	// Exclusive holds the lease under the client's own key, which nothing else uses.
	Exclusive bool

	Model, ID   string
	Fields      []string
	Description string
	Meta        json.RawMessage
	TTL         time.Duration
	NoHeartbeat bool
	// ReadRow reads the row after a grant from the server's line.
	ReadRow func(ctx context.Context, as *pipeline.Pipeline, id string) *api.ClaimSnapshot

	NoWait     bool
	GiveUp     time.Time // zero for no limit
	WaitWhile  context.Context
	MaxLine    int
	OnPosition func(int)

	group *Group
}

// Refusal is the client's own decision not to wait any longer.
type Refusal struct {
	// Code is the one that Ablo's error registry has for the case.
	Code, Message string
	// Blocker is the server's last word on who holds the row, if there was one.
	Blocker api.ClaimAcquire
}

func (r *Refusal) Error() string { return r.Message }

// check refuses a request that cannot be sent, or whose claim would exclude nobody.
func (r *Request) check(ctx context.Context) error {
	if err := cmp.Or(pipeline.CheckSegment("model name", r.Model), pipeline.CheckSegment("row id", r.ID)); err != nil {
		return pipeline.Invalid(err)
	}
	if err := pipeline.ContextError(ctx); err != nil || r.Exclusive {
		return err
	}
	canMint, err := r.Client.Config().Credential.HasPrefix(ctx, "sk_")
	if err == nil && !canMint {
		return pipeline.Invalid(errors.New("a claim under this key would not keep out the key's other users: " + exclusionAdvice))
	}
	return err
}
