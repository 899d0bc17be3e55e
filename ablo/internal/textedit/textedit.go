// Package textedit finds and applies the steps of an edit to one of Ablo's text fields.
package textedit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

const (
	// maxSteps and maxUnits, of UTF-16, are Ablo's limits on an edit and on a text.
	maxSteps, maxUnits = 4096, 1_000_000
	// stepsPerChange is a keep, a delete and an insert.
	stepsPerChange = 3
)

// Step keeps, inserts or deletes text. Counts are of code points.
type Step struct {
	Keep   int
	Insert string
	Delete int
	// Deleted is the text that Delete counts, if it is known.
	Deleted string
}

// Between returns the steps that turn before into after, or none if they are equal.
func Between(before, after string) ([]Step, error) {
	if !utf8.ValidString(after) {
		return nil, errors.New("the new text is not valid UTF-8")
	}
	if units := len(utf16.Encode([]rune(after))); units > maxUnits {
		return nil, fmt.Errorf("the new text has %d UTF-16 units, and the limit is %d", units, maxUnits)
	}
	// A diff may place an addition inside similar text before it, where it would interleave with other writers' additions.
	if added, appended := strings.CutPrefix(after, before); appended && added != "" {
		return stepsOf(before, []udiff.Edit{{Start: len(before), End: len(before), New: added}}), nil
	}
	changes := udiff.Strings(before, after)
	for len(changes)*stepsPerChange > maxSteps {
		changes = joinPairs(before, changes)
	}
	return stepsOf(before, changes), nil
}

// joinPairs halves the number of changes, by rewriting the text between every two.
func joinPairs(text string, changes []udiff.Edit) (joined []udiff.Edit) {
	for pair := range slices.Chunk(changes, 2) {
		change := pair[0]
		if len(pair) == 2 {
			change.New, change.End = change.New+text[change.End:pair[1].Start]+pair[1].New, pair[1].End
		}
		joined = append(joined, change)
	}
	return joined
}

func stepsOf(text string, changes []udiff.Edit) (steps []Step) {
	done := 0
	for _, change := range changes {
		kept, deleted := text[done:change.Start], text[change.Start:change.End]
		steps = append(steps,
			Step{Keep: utf8.RuneCountInString(kept)},
			Step{Delete: utf8.RuneCountInString(deleted), Deleted: deleted},
			Step{Insert: change.New})
		done = change.End
	}
	return slices.DeleteFunc(steps, func(step Step) bool { return step == Step{} })
}

// Apply makes an edit. The text after its last step is kept.
func Apply(text []rune, steps []Step) ([]rune, error) {
	edited := make([]rune, 0, len(text))
	for _, step := range steps {
		if step.Keep < 0 || step.Delete < 0 || step.Keep > len(text) || step.Delete > len(text)-step.Keep {
			return nil, errors.New("an edit goes past the end of the text")
		}
		edited = append(append(edited, text[:step.Keep]...), []rune(step.Insert)...)
		text = text[step.Keep+step.Delete:]
	}
	return append(edited, text...), nil
}
