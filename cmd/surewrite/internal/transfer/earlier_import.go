package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo"
)

// earlierImport returns the model under the spelling with which an import of this key was begun, or nil if none was.
// An import's idempotency keys and derived ids hold the model's name as it was spelt. Imports now use
// the schema's key, but v0.2.0 used what was typed, and so does a model that the schema lacks.
func (t *table) earlierImport(ctx context.Context, key string) (*ablo.Model[json.RawMessage], error) {
	noRows := func(func(json.RawMessage, error) bool) {}
	for _, name := range usualCases(t.spellings) {
		model := ablo.NewModel[json.RawMessage](t.Client(), name)
		// An import of no rows writes nothing, and differs from any earlier one.
		if _, err := model.Import(ctx, key, noRows); errors.Is(err, ablo.ErrInputChanged) {
			return model, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// usualCases returns each name once as it is, in lower and upper case, and with its first letter in either case.
func usualCases(names []string) (cases []string) {
	for _, name := range names {
		if name == "" {
			continue
		}
		first, rest := string([]rune(name)[:1]), string([]rune(name)[1:])
		for _, spelling := range []string{
			name, strings.ToLower(name), strings.ToUpper(name),
			strings.ToLower(first) + rest, strings.ToUpper(first) + rest, strings.ToUpper(first) + strings.ToLower(rest),
		} {
			if !slices.Contains(cases, spelling) {
				cases = append(cases, spelling)
			}
		}
	}
	return cases
}
