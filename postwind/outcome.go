package postwind

import (
	"errors"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Outcome is what became of a write: [Applied], [NotApplied] or [Unknown].
type Outcome = surewrite.Outcome

// The outcomes of one call. They are the same values as in package ablo.
const (
	Applied    = pipeline.Applied
	NotApplied = pipeline.NotApplied
	Unknown    = pipeline.Unknown
)

// OutcomeOf says what the error of a write, nil included, means. A
// [*LostSecretError] and a [*DuplicateError] count as applied, since the resource exists.
func OutcomeOf(err error) Outcome {
	if errors.Is(err, ErrOutcomeUnknown) {
		return Unknown
	}
	_, lost := errors.AsType[*LostSecretError](err)
	_, duplicate := errors.AsType[*DuplicateError](err)
	if lost || duplicate || err == nil {
		return Applied
	}
	return NotApplied
}
