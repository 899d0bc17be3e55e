package contract

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
)

// vendorDir holds Ablo's own files. They are not part of this repository, and
// the checks that need them are skipped without it.
const vendorDir = "../../../shared/ablo/"

// newerOperations came after Ablo's 0.55.0 document, so only ours can judge them.
var newerOperations = []string{"readModelBatch", "getModelTextHistory", "getModelCounterHistory"}

// oursOnly lists every operation that Ablo's document lacks.
var oursOnly = slices.Concat(newerOperations, webhookOperations, streamOperations)

// document is an OpenAPI document that can judge exchanges.
type document struct {
	spec   *openapi3.T
	router routers.Router
}

var loadOurs = sync.OnceValues(func() (*document, error) { return loadClosed("../../ablo/api/openapi.yaml") })

func loadClosed(path string) (*document, error) {
	doc, err := load(path)
	if err != nil {
		return nil, err
	}
	// The published document lets objects grow. Closing them here exposes a
	// member that is misspelt, or that the generated types would drop.
	for _, schema := range doc.spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return doc, nil
}

var loadVendors = sync.OnceValues(func() (*document, error) {
	return load(vendorDir + "openapi-0.55.0.json")
})

func load(path string) (*document, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	spec, err := openapi3.NewLoader().LoadFromData(content)
	if err != nil {
		return nil, err
	}
	router, err := gorillamux.NewRouter(spec)
	return &document{spec, router}, err
}

func ourDocument(t *testing.T) *document {
	t.Helper()
	doc, err := loadOurs()
	must(t, err)
	return doc
}

func vendorDocument(t *testing.T) *document {
	t.Helper()
	doc, err := loadVendors()
	mustHaveVendorFile(t, err)
	return doc
}

func mustHaveVendorFile(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("Ablo's own files are not beside this checkout")
	}
	must(t, err)
}

// operationID names the operation that e belongs to, or is empty.
func (d *document) operationID(e exchange) string {
	route, _, err := d.router.FindRoute(e.request())
	if err != nil {
		return ""
	}
	return route.Operation.OperationID
}

// check reports how the request or the reply departs from the document.
func (d *document) check(ctx context.Context, e exchange) error {
	return errors.Join(d.checkRequest(ctx, e), d.checkReply(ctx, e))
}

func (d *document) checkRequest(ctx context.Context, e exchange) error {
	input, err := d.match(e)
	if err != nil {
		return err
	}
	return errors.Join(openapi3filter.ValidateRequest(ctx, input), checkQueryNames(input))
}

func (d *document) checkReply(ctx context.Context, e exchange) error {
	input, err := d.match(e)
	if err != nil || e.status == 0 {
		return err
	}
	reply := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: e.status, Header: e.replyHeader}
	return openapi3filter.ValidateResponse(ctx, reply.SetBodyBytes(e.replyBody))
}

func (d *document) match(e exchange) (*openapi3filter.RequestValidationInput, error) {
	req := e.request()
	route, pathParams, err := d.router.FindRoute(req)
	options := &openapi3filter.Options{AuthenticationFunc: checkBearer, SkipSettingDefaults: true}
	return &openapi3filter.RequestValidationInput{Request: req, Route: route, PathParams: pathParams, Options: options}, err
}

func checkBearer(_ context.Context, input *openapi3filter.AuthenticationInput) error {
	var key string
	if _, err := fmt.Sscanf(input.RequestValidationInput.Request.Header.Get("Authorization"), "Bearer %s", &key); err != nil {
		return errors.New("no bearer key")
	}
	return nil
}

// checkQueryNames refuses undeclared query parameters, which the validator lets through.
func checkQueryNames(input *openapi3filter.RequestValidationInput) error {
	for name := range input.Request.URL.Query() {
		if input.Route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("query parameter %q is not declared", name)
		}
	}
	return nil
}

// operations lists each operation as its id, method and path.
func (d *document) operations() []string {
	var all []string
	for path, item := range d.spec.Paths.Map() {
		for method, operation := range item.Operations() {
			all = append(all, operation.OperationID+" "+method+" "+path)
		}
	}
	return all
}

func TestOurDocumentIsValid(t *testing.T) {
	spec := ourDocument(t).spec
	must(t, spec.Validate(t.Context()))
	for _, name := range slices.Sorted(maps.Keys(spec.Components.Schemas)) {
		if spec.Components.Schemas[name].Value.Description == "" {
			t.Errorf("schema %s has no description, so its Go type has no doc comment", name)
		}
	}
}

func TestOurDocumentHasTheVendorsOperations(t *testing.T) {
	ours, vendors := ourDocument(t).operations(), vendorDocument(t).operations()
	for _, operation := range vendors {
		if !slices.Contains(ours, operation) {
			t.Errorf("our document lacks %s", operation)
		}
	}
	for _, operation := range ours {
		id, _, _ := strings.Cut(operation, " ")
		if slices.Contains(oursOnly, id) == slices.Contains(vendors, operation) {
			t.Errorf("%s must be either in Ablo's document or in oursOnly", operation)
		}
	}
}

func TestCheckFindsDepartures(t *testing.T) {
	const page = `{"object":"list","model":"tasks","data":[],"has_more":false,"next_cursor":null,"stamp":1}`
	const failure = `{"type":"AbloValidationError","message":"no"}`
	for _, c := range []struct {
		name, method, target, body, reply string
		status                            int
		fault                             string
	}{
		{"sound read", "GET", "models/tasks?limit=1", "", page, 200, ""},
		{"sound write", "PATCH", "models/tasks/a%2Fb", `{"readAt":0}`, failure, 400, ""},
		{"unknown route", "GET", "rows", "", page, 200, "no matching operation"},
		{"undeclared parameter", "GET", "models/tasks?sort=id", "", page, 200, "sort"},
		{"mistyped parameter", "GET", "models/tasks?limit=few", "", page, 200, "limit"},
		{"misspelt member", "PATCH", "models/tasks/a", `{"read_at":0}`, failure, 400, "read_at"},
		{"misspelt nested member", "PATCH", "models/tasks/a", `{"reads":[{"readAt":1,"grp":"g"}]}`, failure, 400, "grp"},
		{"malformed group", "PATCH", "models/tasks/a", `{"reads":[{"readAt":1,"group":"default"}]}`, failure, 400, "group"},
		{"no grace", "POST", "capabilities/c/rotate", `{"graceSeconds":0}`, failure, 400, "graceSeconds"},
		{"time outside UTC", "POST", "branches", `{"slug":"a","expires_at":"2030-01-01T00:00:00+01:00"}`, failure, 400, "expires_at"},
		{"incomplete reply", "GET", "models/tasks", "", `{"object":"list"}`, 200, "has_more"},
		{"incomplete failure", "GET", "models/tasks", "", `{"type":"AbloServerError"}`, 500, "message"},
		{"undeclared success", "GET", "models/tasks", "", page, 201, "message"},
	} {
		t.Run(c.name, func(t *testing.T) {
			target, err := url.Parse(serverURL + "/v1/" + c.target)
			must(t, err)
			header := http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer sk_made_up"}}
			err = ourDocument(t).check(t.Context(), exchange{c.method, *target, header, []byte(c.body), c.status, header, []byte(c.reply)})
			if c.fault == "" {
				must(t, err)
			} else if err == nil || !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, want a fault that mentions %q", err, c.fault)
			}
		})
	}
}
