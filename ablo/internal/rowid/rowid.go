// Package rowid says which row is meant, and derives the ids of new rows.
package rowid

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// Row names a row. Ablo ignores the case of a model's name, so make one with [Of].
type Row struct{ Model, ID string }

// Of returns the one spelling by which a row is compared.
func Of(model, id string) Row { return Row{strings.ToLower(model), id} }

// Check refuses a model name or a row id that cannot be part of a URL.
func Check(model, id string) error {
	return cmp.Or(pipeline.CheckSegment("model name", model), pipeline.CheckSegment("row id", id))
}

// space is the UUID namespace in which Ablo's own client derives row ids.
var space = uuid.MustParse("aa4ba6d4-bf0b-5b38-9c45-116f79a6e548")

// Derive returns the id of the row that a create under key makes. Users' rows have these ids, so it cannot change.
func Derive(model, key string) string { return uuid.NewSHA1(space, []byte(model+":"+key)).String() }
