package check

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo"
)

// shape is the model under test, and the fields of it that probes may use.
type shape struct {
	model ablo.SchemaModel
	// free lists the fields that can take any value of their type.
	free []string
}

// openFields stand in where the schema declares none, as on a simulator that accepts any field.
var openFields = map[string]ablo.SchemaField{
	"title": {Type: "string", IsOptional: true}, "amount": {Type: "number", IsOptional: true}, "dueAt": {Type: "date", IsOptional: true},
	"meta": {Type: "json", IsOptional: true},
}

// serverFields may be filled in by the server, so no probe depends on their values.
var serverFields = []string{"id", "createdAt", "updatedAt", "archivedAt", "createdBy", "organizationId"}

// chooseShape returns the named model, or with no name the one that allows most checks.
func chooseShape(schema ablo.Schema, name string) (shape, error) {
	var shapes []shape
	for _, model := range schema.Models {
		if name == "" || strings.EqualFold(name, model.Key) {
			shapes = append(shapes, shapeOf(model))
		}
	}
	switch {
	case len(shapes) > 0:
		return slices.MaxFunc(shapes, func(a, b shape) int { return a.score() - b.score() }), nil
	case name == "":
		return shapeOf(ablo.SchemaModel{Key: "checks"}), nil
	}
	return shape{}, fmt.Errorf("the schema has no model %q", name)
}

func shapeOf(model ablo.SchemaModel) shape {
	if len(model.Fields) == 0 {
		model.Fields = openFields
	}
	s := shape{model: model}
	for _, name := range slices.Sorted(maps.Keys(model.Fields)) {
		field := model.Fields[name]
		if field.Merge == "" && field.Type != "enum" && !slices.Contains(serverFields, name) && !s.isReference(name) {
			s.free = append(s.free, name)
		}
	}
	return s
}

// isReference reports whether a field may point to another row. The schema does not declare every
// foreign key, and calls a uuid column a string, so the name counts too.
func (s shape) isReference(field string) bool {
	if strings.HasSuffix(field, "Id") || strings.HasSuffix(field, "ID") || strings.HasSuffix(field, "_id") {
		return true
	}
	for _, relation := range s.model.Relations {
		if relation.Type == "belongsTo" && relation.ForeignKey == field {
			return true
		}
	}
	return false
}

func (s shape) score() int {
	score := 3 * min(2, len(s.free))
	for _, name := range []string{s.ofType("string"), s.ofType("number"), s.ofType("date"), s.ofType("json"), s.nullable()} {
		if name != "" {
			score++
		}
	}
	for name, field := range s.model.Fields {
		if !field.IsOptional && s.isReference(name) {
			return score - 6 // a made-up reference may be refused
		}
	}
	return score
}

// ofType returns a free field of that type, or "".
func (s shape) ofType(kind string) string {
	return s.find(func(f ablo.SchemaField) bool { return string(f.Type) == kind })
}

// nullable returns a free field that can be null and can be ordered, or "".
func (s shape) nullable() string {
	return s.find(func(f ablo.SchemaField) bool { return f.IsOptional && f.Type != "json" && f.Type != "boolean" })
}

func (s shape) find(fits func(ablo.SchemaField) bool) string {
	for _, name := range s.free {
		if fits(s.model.Fields[name]) {
			return name
		}
	}
	return ""
}

// value returns the nth value for a field. Those of a free field differ from their neighbours.
// Text is a UUID and a number is small, so as to fit most columns. Both vary by row, since a column may be unique.
func (s shape) value(name, rowID string, n int) any {
	field := s.model.Fields[name]
	switch {
	case len(field.EnumValues) > 0:
		return field.EnumValues[0]
	case len(field.EnumNumbers) > 0:
		return field.EnumNumbers[0]
	case field.Type == "number":
		return int(crc32.ChecksumIEEE([]byte(rowID))%30000) + n
	case field.Type == "boolean":
		return n%2 == 1
	case field.Type == "date":
		return time.Date(2020, time.January, 1+n, 0, 0, 0, 0, time.UTC)
	case field.Type == "json":
		return ablo.Fields{"n": n}
	}
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s-%d", rowID, n)).String()
}

// row returns a row that has every required field, and set.
func (s shape) row(id string, set ablo.Fields) ablo.Fields {
	row := ablo.Fields{}
	for name, field := range s.model.Fields {
		if !field.IsOptional {
			row[name] = s.value(name, id, 0)
		}
	}
	maps.Copy(row, set)
	row["id"] = id
	return row
}
