package pipeline

import "time"

// Outcome is what became of a write.
type Outcome string

// The outcomes that both APIs export.
const (
	Applied       Outcome = "applied"
	NotApplied    Outcome = "not applied"
	PartlyApplied Outcome = "partly applied"
	Unknown       Outcome = "unknown"
)

// CanResume reports whether the same call under the same key is still safe.
func (e *UnknownOutcomeError) CanResume() bool { return time.Now().Before(e.ResumeBefore) }

// ErrInvalid marks input that was refused before anything was sent.
var ErrInvalid = NewSentinel("invalid input")

// Invalid returns err, which says what is wrong with the caller's input, marked with ErrInvalid.
func Invalid(err error) error { return invalid{err} }

type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{e.error, ErrInvalid} }
