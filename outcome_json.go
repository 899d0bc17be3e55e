package surewrite

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"github.com/surewrite/surewrite/internal/outcome"
)

// storedOutcome is an [UnknownOutcomeError] as JSON. Users store it, so members may only be added.
type storedOutcome struct {
	IdempotencyKey string    `json:"idempotencyKey"`
	ResumeBefore   time.Time `json:"resumeBefore,omitzero"`
	Cause          string    `json:"cause"`
	Advice         string    `json:"advice,omitempty"`
	Runs           int       `json:"runs,omitempty"`
	APIKeyDigest   string    `json:"apiKeyDigest,omitempty"`
}

// MarshalJSON writes all that a call in another process needs to resume. It holds no secret, and the cause only as text.
func (e UnknownOutcomeError) MarshalJSON() ([]byte, error) {
	state := outcome.StateOf(&e)
	stored := storedOutcome{IdempotencyKey: e.IdempotencyKey, ResumeBefore: e.ResumeBefore.UTC(), Advice: state.Advice, Runs: state.Runs, APIKeyDigest: state.KeyDigest}
	if e.Err != nil {
		stored.Cause = e.Err.Error()
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (e *UnknownOutcomeError) UnmarshalJSON(data []byte) error {
	var stored storedOutcome
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*e = UnknownOutcomeError{
		IdempotencyKey: stored.IdempotencyKey, ResumeBefore: stored.ResumeBefore,
		Err: errors.New(cmp.Or(stored.Cause, "the cause was not stored")),
	}
	*outcome.StateOf(e) = outcome.State{Runs: stored.Runs, KeyDigest: stored.APIKeyDigest, Advice: stored.Advice}
	return nil
}
