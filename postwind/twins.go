package postwind

import (
	"fmt"
	"iter"
	"slices"
)

// DuplicateError reports a creation that succeeded, but may have left a second
// resource. Postwind runs a resend afresh if the lost answer was a 500, even
// one that came after the write. The call also returns what it created, which
// is fit for use, so do not repeat the call.
type DuplicateError struct {
	// ID names what the call returned.
	ID string
	// Twins are the ids of the others with its name. One may be older than the
	// call, so check before you delete it.
	Twins []string
	// Err is why the look for twins failed, if it did. There may then be more of them.
	Err error
}

// Error names the resource and its twins.
func (e *DuplicateError) Error() string {
	text := fmt.Sprintf("postwind: %q was created, and an attempt whose answer was lost may have created another", e.ID)
	if len(e.Twins) > 0 {
		text += fmt.Sprintf(": the same name is on %q", e.Twins)
	}
	if e.Err != nil {
		text += fmt.Sprintf(" (looking for it failed: %v)", e.Err)
	}
	return text
}

// checkForTwins returns nil only if the whole listing shows no other resource
// with the name of created. It passes over the ids that are accounted for.
func checkForTwins(listing iter.Seq2[named, error], created named, accountedFor ...string) error {
	report := &DuplicateError{ID: created.ID}
	for other, err := range listing {
		if err != nil {
			report.Err = err
			break
		}
		// A listing that gives no name cannot rule a twin out.
		sameName := other.Name == created.Name || other.Name == ""
		if sameName && other.ID != created.ID && !slices.Contains(accountedFor, other.ID) {
			report.Twins = append(report.Twins, other.ID)
		}
	}
	if report.Twins == nil && report.Err == nil {
		return nil
	}
	return report
}
