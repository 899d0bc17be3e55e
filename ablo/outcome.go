package ablo

import (
	"errors"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Outcome is what became of a write. See [OutcomeOf].
type Outcome = surewrite.Outcome

// The outcomes of a write.
const (
	// Applied means applied once, by this call or by an earlier one under its key.
	Applied = pipeline.Applied
	// NotApplied means that this call applied nothing. Unless the call had
	// [Resume], it says nothing of an earlier call under the same key.
	NotApplied = pipeline.NotApplied
	// PartlyApplied comes only from a commit or an import.
	PartlyApplied = pipeline.PartlyApplied
	// Unknown means that the error is an [*UnknownOutcomeError].
	Unknown = pipeline.Unknown
)

// OutcomeOf says what the error of a write, nil included, means.
func OutcomeOf(err error) Outcome {
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		return Unknown
	case errors.Is(err, ErrPartlyApplied):
		return PartlyApplied
	case err == nil, errors.Is(err, ErrAlreadyApplied):
		return Applied
	}
	return NotApplied
}
