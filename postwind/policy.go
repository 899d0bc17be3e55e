package postwind

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// policy holds Postwind's rules for sending a request again.
type policy struct{}

func (policy) Kind(method, path string) pipeline.Kind {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return pipeline.Read
	case http.MethodPut, http.MethodDelete:
		return pipeline.Repeatable // Guess: they are idempotent, as HTTP defines them.
	case http.MethodPost:
		if strings.HasPrefix(path, "v1/") {
			return pipeline.Keyed
		}
	}
	return pipeline.Once // a key has no effect here
}

func (policy) Judge(_ context.Context, refusal pipeline.Refusal) pipeline.Verdict {
	e := decodeError(refusal.Reply)
	verdict := pipeline.Verdict{Err: e, Resend: pipeline.IsTransient(e.Status), RetryAfter: e.RetryAfter, Raises: pipeline.DoubtOf(e.Status)}
	switch {
	case refusal.Kind != pipeline.Keyed:
	case e.Code == CodeIdempotencyKeyInProgress, e.Status == http.StatusConflict && e.Code == "":
		// A conflict with no readable code may be this one, in another format than we inferred.
		verdict.Resend, verdict.Raises = e.Code != "", pipeline.KeyBusy
		verdict.Err = fmt.Errorf("%w (if this lasts, an earlier 504 has left the key stuck: use Reconcile)", e)
	case e.Code == CodeStorageTimeout:
		verdict = stop(e, "this key is stuck for 24 hours: look first, and go on under a new one, as Reconcile does")
		verdict.KeyStuck = true
	case e.Status == http.StatusInternalServerError, e.Status >= 500 && e.Code != "":
		return stop(e, "the write may exist, and a repeat under this key would run it again")
	}
	return verdict
}

func stop(e *Error, why string) pipeline.Verdict {
	return pipeline.Verdict{Err: fmt.Errorf("%w (%s)", e, why), Raises: pipeline.MayHaveRun, KeySpent: true}
}
