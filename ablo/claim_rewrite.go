package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
)

// rewrite returns an update that carries the claim and leaves the row as it is: it
// sets one held field to the value that it has. The guard on the row makes that safe.
func (v claimView) rewrite(ctx context.Context) (Op, error) {
	declared, err := v.model.client.names.Fields(ctx, v.model.name)
	if err != nil {
		return Op{}, err
	}
	rewrites := map[string]json.RawMessage{}
	for name, value := range membersOf(v.row.Data) {
		if rewrite := rewriteOf(name, value, declared); rewrite != nil && v.holds(name) {
			rewrites[name] = rewrite
		}
	}
	if len(rewrites) == 0 {
		return Op{}, refusal.Invalid(fmt.Errorf("a commit must write %s %q to carry its claim, and the row is gone "+
			"or has no held field that can safely be written back: add a write to that row", v.model.name, v.id))
	}
	name := slices.MinFunc(slices.Sorted(maps.Keys(rewrites)), func(a, b string) int { return cmp.Compare(rewriteCost(rewrites[a]), rewriteCost(rewrites[b])) })
	op := v.model.patchOp(v.id, objectOf(map[string]json.RawMessage{name: rewrites[name]}))
	op.wire.TransactionID = fenceMark
	return op, nil
}

var (
	// undeclaredColumns come in replies whether or not a model declares them. Ablo removes
	// such a name from an update, and drops an update that is then empty.
	undeclaredColumns = []string{"id", "organizationId", "createdAt", "updatedAt", "createdBy", "archivedAt"}
	// timeText matches a time, which a read cuts to milliseconds.
	timeText = regexp.MustCompile(`^"(\d{4}-\d\d-\d\d|\d\d:\d\d)`)
	// exactNumberText matches a number that came as text and that a double holds exactly enough.
	exactNumberText = regexp.MustCompile(`^"-?(0|[1-9]\d{0,8})(\.\d{1,6})?"$`)
)

// rewriteOf returns what to write so that a field keeps the value that was read, or nil
// if the value may not survive the trip. declared is empty if the schema is not known.
func rewriteOf(name string, value json.RawMessage, declared map[string]SchemaField) json.RawMessage {
	field, isDeclared := declared[name]
	switch {
	case name == "id", len(declared) > 0 && !isDeclared, len(declared) == 0 && slices.Contains(undeclaredColumns, name):
		return nil
	case field.Merge != "", field.Type == api.FieldTypeJSON, value[0] == '{', value[0] == '[', timeText.Match(value):
		return nil
	case field.Type == api.FieldTypeNumber && exactNumberText.Match(value):
		return value[1 : len(value)-1]
	case (field.Type == api.FieldTypeNumber || field.Type == api.FieldTypeDate) && value[0] == '"':
		return nil
	}
	return value
}

// rewriteCost prefers short values, and puts numbers last: if the schema is not
// known, a number may be a counter, whose pending increments a rewrite would fail.
func rewriteCost(value json.RawMessage) int {
	if value[0] == '-' || value[0] >= '0' && value[0] <= '9' {
		return 1 << 30
	}
	return len(value)
}
