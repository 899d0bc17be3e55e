package contract

import (
	"slices"
	"strconv"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// TestOurDocumentHasTheVendorsShapes also reaches the operations that no scenario calls.
func TestOurDocumentHasTheVendorsShapes(t *testing.T) {
	ours := ourDocument(t).spec
	for path, item := range vendorDocument(t).spec.Paths.Map() {
		for method, theirs := range item.Operations() {
			t.Run(theirs.OperationID, func(t *testing.T) {
				if ours.Paths.Value(path) == nil || ours.Paths.Value(path).GetOperation(method) == nil {
					t.Fatal("our document lacks the operation")
				}
				compareOperations(t, theirs, ours.Paths.Value(path).GetOperation(method))
			})
		}
	}
}

func compareOperations(t *testing.T, theirs, ours *openapi3.Operation) {
	for _, ref := range theirs.Parameters {
		if p := ref.Value; p.In != openapi3.ParameterInPath && ours.Parameters.GetByInAndName(p.In, p.Name) == nil {
			t.Errorf("we lack the %s parameter %s", p.In, p.Name)
		}
	}
	if theirs.RequestBody != nil {
		compareShapes(t, "request", jsonSchema(theirs.RequestBody.Value.Content), jsonSchema(ours.RequestBody.Value.Content))
	}
	for status, reply := range theirs.Responses.Map() {
		ourReply := ours.Responses.Value(status)
		if code, _ := strconv.Atoi(status); code >= 400 {
			ourReply = ours.Responses.Default()
		}
		if ourReply == nil {
			t.Errorf("we lack the reply %s", status)
			continue
		}
		compareShapes(t, status, jsonSchema(reply.Value.Content), jsonSchema(ourReply.Value.Content))
	}
}

func jsonSchema(content openapi3.Content) *openapi3.Schema {
	return content.Get("application/json").Schema.Value
}

// compareShapes checks that ours has a place for every member and enum value in
// each variant of theirs, and requires no member that a variant may leave out.
func compareShapes(t *testing.T, at string, theirs, ours *openapi3.Schema) {
	if len(ours.AnyOf) > 0 { // our only unions are of one object and null
		ours = ours.AnyOf[0].Value
	}
	for _, variant := range slices.Concat(theirs.AnyOf, theirs.OneOf) {
		compareShapes(t, at, variant.Value, ours)
	}
	if ours.Extensions["x-go-type"] == "json.RawMessage" {
		return
	}
	for _, value := range theirs.Enum {
		if len(ours.Enum) > 0 && !slices.Contains(ours.Enum, value) {
			t.Errorf("%s: we lack the value %v", at, value)
		}
	}
	if theirs.Items != nil && ours.Items != nil {
		compareShapes(t, at+"[]", theirs.Items.Value, ours.Items.Value)
	}
	if values := ours.AdditionalProperties.Schema; values != nil {
		compareShapes(t, at+".*", theirs.AdditionalProperties.Schema.Value, values.Value)
	}
	for name, member := range theirs.Properties {
		if ours.Properties[name] == nil {
			t.Errorf("%s: we lack the member %s", at, name)
			continue
		}
		compareShapes(t, at+"."+name, member.Value, ours.Properties[name].Value)
	}
	for _, name := range ours.Required {
		if len(theirs.Properties) > 0 && !slices.Contains(theirs.Required, name) {
			t.Errorf("%s: only we require the member %s", at, name)
		}
	}
}
