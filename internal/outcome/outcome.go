// Package outcome holds the private parts of an unknown outcome, which the root
// package and the pipeline both need and which users must not see.
package outcome

// Sentinel is the type of every error that the SDK exports for errors.Is.
type Sentinel struct {
	Text string
	// StatesOutcome is set if the error says more than "this call applied nothing".
	StatesOutcome bool
}

func (s *Sentinel) Error() string { return s.Text }

// ErrUnknown is what both clients export as ErrOutcomeUnknown.
var ErrUnknown error = &Sentinel{Text: "outcome unknown", StatesOutcome: true}

// State is what a resumed call needs to know of the call that it repeats.
type State struct {
	Runs      int    // how often the write may have run
	KeyDigest string // of the API key, or else the participant, that carried the write
	Advice    string // how to go on, where the route has its own way
}

// Private gives a public struct that embeds it a State that only [StateOf] can reach.
type Private struct{ state State }

func (p *Private) resumeState() *State { return &p.state }

// StateOf returns the state of a struct that embeds [Private].
func StateOf(e interface{ resumeState() *State }) *State { return e.resumeState() }
