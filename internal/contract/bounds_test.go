package contract

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// use is one of our schemas in one operation's request, or in any reply.
type use struct {
	operation string // empty for replies
	ours      *openapi3.Schema
}

// counterparts are the vendor's schemas that one of ours stands for.
type counterparts struct {
	at     string
	theirs []*openapi3.Schema
}

type pairing map[use]counterparts

func TestOurDocumentHasTheVendorsBounds(t *testing.T) {
	pairs := pairing{}
	for path, item := range vendorDocument(t).spec.Paths.Map() {
		for method, theirs := range item.Operations() {
			pairs.addOperation(theirs, ourDocument(t).spec.Paths.Value(path).GetOperation(method))
		}
	}
	compared := 0
	for use, pair := range pairs {
		// Ours merges its counterparts, so it owes only the widest of their bounds.
		owed := ceilings(pair.theirs[0])
		pattern := pair.theirs[0].Pattern
		for _, theirs := range pair.theirs[1:] {
			other := ceilings(theirs)
			maps.DeleteFunc(owed, func(name string, _ float64) bool { _, shared := other[name]; return !shared })
			for name := range owed {
				owed[name] = max(owed[name], other[name])
			}
			if theirs.Pattern != pattern {
				pattern = ""
			}
		}
		for name, want := range owed {
			compared++
			if got, has := ceilings(use.ours)[name]; !has || got > want {
				t.Errorf("%s: our %s is missing, or wider than Ablo's", pair.at, name)
			}
		}
		if pattern != "" && !hasPattern(use.ours, pair.theirs[0]) {
			t.Errorf("%s: our pattern is %q, want %q", pair.at, use.ours.Pattern, pattern)
		}
	}
	if compared < 100 {
		t.Errorf("only %d bounds were compared", compared)
	}
}

// hasPattern allows two respellings: a time's long pattern as its format, with a final Z
// if it must be UTC, and the union of a group and "default" as one pattern.
func hasPattern(ours, theirs *openapi3.Schema) bool {
	if theirs.Format == "date-time" {
		takesOffsets := strings.Contains(theirs.Pattern, "[+-]")
		return ours.Format == theirs.Format && (ours.Pattern == "Z$" || takesOffsets)
	}
	return ours.Pattern == theirs.Pattern || ours.Pattern == "^default$|"+theirs.Pattern
}

// ceilings lists a schema's bounds, with the lower ones negated so that less is always stricter.
func ceilings(s *openapi3.Schema) map[string]float64 {
	all := map[string]float64{}
	for name, least := range map[string]uint64{"minLength": s.MinLength, "minItems": s.MinItems} {
		if least > 0 {
			all[name] = -float64(least)
		}
	}
	for name, most := range map[string]*uint64{"maxLength": s.MaxLength, "maxItems": s.MaxItems} {
		if most != nil {
			all[name] = float64(*most)
		}
	}
	if s.Min != nil {
		all["minimum"] = -*s.Min
	}
	if above := s.ExclusiveMin.Value; above != nil { // only whole numbers are paired with one
		all["minimum"] = -(*above + 1)
	}
	if s.Max != nil {
		all["maximum"] = *s.Max
	}
	return all
}

func (p pairing) addOperation(theirs, ours *openapi3.Operation) {
	id := theirs.OperationID
	for _, ref := range theirs.Parameters {
		if own := ours.Parameters.GetByInAndName(ref.Value.In, ref.Value.Name); own != nil {
			p.add(id, id+" "+own.Name, ref.Value.Schema.Value, own.Schema.Value)
		}
	}
	if theirs.RequestBody != nil {
		p.add(id, id+" request", jsonSchema(theirs.RequestBody.Value.Content), jsonSchema(ours.RequestBody.Value.Content))
	}
	for status, reply := range theirs.Responses.Map() {
		own := ours.Responses.Value(status)
		if code, _ := strconv.Atoi(status); code >= 400 {
			own = ours.Responses.Default()
		}
		p.add("", id+" "+status, jsonSchema(reply.Value.Content), jsonSchema(own.Value.Content))
	}
}

// add pairs ours with each variant of theirs that has its type, and then their parts.
func (p pairing) add(operation, at string, theirs, ours *openapi3.Schema) {
	if len(ours.AnyOf) > 0 { // our only unions are of one object and null
		ours = ours.AnyOf[0].Value
	}
	for _, variant := range slices.Concat(theirs.AnyOf, theirs.OneOf) {
		p.add(operation, at, variant.Value, ours)
	}
	if ours.Type == nil || ours.Extensions["x-go-type"] == "json.RawMessage" || theirs.Const != nil {
		return
	}
	kind := ours.Type.Slice()[0]
	if !theirs.Type.Is(kind) && (kind != "integer" || !theirs.Type.Is("number")) {
		return
	}
	key := use{operation, ours}
	p[key] = counterparts{at, append(p[key].theirs, theirs)}
	if theirs.Items != nil {
		p.add(operation, at+"[]", theirs.Items.Value, ours.Items.Value)
	}
	if values := ours.AdditionalProperties.Schema; values != nil {
		p.add(operation, at+".*", theirs.AdditionalProperties.Schema.Value, values.Value)
	}
	for name, member := range theirs.Properties {
		if own := ours.Properties[name]; own != nil {
			p.add(operation, at+"."+name, member.Value, own.Value)
		}
	}
}
