package mint

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Scoped keeps the keys under which the scoped clients of one family make their calls. The zero value is ready to use.
type Scoped struct {
	credentials pipeline.PerKey[pipeline.Credential]
}

// Pipeline returns minter acting as the participant for scope, which holds no claims. It does no I/O.
func (s *Scoped) Pipeline(minter *pipeline.Pipeline, scope Scope) *pipeline.Pipeline {
	return minter.As(*s.credentials.ForHTTPClient(minter, scope.Key(), func() *pipeline.Credential {
		credential := renewing(minter, scope, "WithParticipant needs an sk_ key", func(api.Authority) {}, func(ctx context.Context) (string, error) {
			owner, err := minter.CallerDigest(ctx)
			return scope.lastingID(owner), err
		})
		return new(credential.DerivedFrom(minter.Config().Credential, scope.Key()))
	}))
}

// lastingID must never change: Ablo keeps idempotency keys and commit records under it.
// It leaves out the operations, so that a deploy which adds one does not make old jobs new.
func (s Scope) lastingID(owner string) string {
	return fmt.Sprintf("surewrite-scope-%.16x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", owner, set(s.Groups), s.User)))
}
