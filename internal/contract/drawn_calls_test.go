package contract

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// Counting only accepted draws gives more of them to the calls that have the most to get wrong.
var acceptedDraws = flag.Int("draws", 40, "how many draws of each call must get past the client's checks")

// receivers gives a value of each public type that has calls. A call is a method that takes a context.
var receivers = map[string]func(*drawer) any{
	"Client":      func(d *drawer) any { return d.client },
	"Branches":    func(d *drawer) any { return d.client.Branches },
	"Claims":      func(d *drawer) any { return d.client.Claims },
	"Commits":     func(d *drawer) any { return d.client.Commits },
	"Credentials": func(d *drawer) any { return d.client.Credentials },
	"Log":         func(d *drawer) any { return d.client.Log },
	"Webhooks":    func(d *drawer) any { return d.client.Webhooks },
	"Model":       func(d *drawer) any { return d.model() },
	"View":        func(d *drawer) any { return d.model().Filter(func(task) bool { return true }) },
	"ClaimSet":    func(d *drawer) any { return d.claimSet() },
	"Claim":       func(d *drawer) any { return d.claim() },
	"Lease":       func(d *drawer) any { return d.lease() },
}

// undrawn says why a function or method needs no draw of its own.
var undrawn = map[string]string{
	"Client.BulkWriter": "it sends nothing itself, and its operations go as the commits that Client.Commit draws",
	"BulkWriter.Settle": "it repeats a commit",
	"TxModel.Get":       "the work of a transaction calls it",
	"TxModel.GetMany":   "the work of a transaction calls it",
	"TxModel.Modify":    "the work of a transaction calls it",
	"Resume":            "it repeats a request that was drawn without it",
}

// TestDrawnCallsAreRefusedOrValid calls every public call with seeded arguments, sound and odd.
func TestDrawnCallsAreRefusedOrValid(t *testing.T) {
	declared := publicAPI(t)
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		receiver, method, isMethod := strings.Cut(name, ".")
		if !isMethod || !declared[name].takesContext || undrawn[name] != "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if receivers[receiver] == nil {
				t.Fatalf("the call is not drawn: add %s to receivers", receiver)
			}
			seed := fnv.New64()
			_, _ = seed.Write([]byte(name))
			accepted := 0
			checked := map[string]bool{}
			for round := uint64(0); accepted < *acceptedDraws; round++ {
				if round > 500 && accepted == 0 {
					t.Fatal("every draw was refused: add the call's arguments to soundText")
				}
				s := scenario{run: func(t *testing.T, w *world) {
					d := &drawer{Rand: rand.New(rand.NewPCG(seed.Sum64(), round)), world: w, t: t, declared: declared}
					if d.tryCall(receiver, method) {
						accepted++
					}
				}}
				if method == "Increment" || method == "EditText" {
					s.server = mergedFields // or the call would end at its read of the history
				}
				checkRequests(t, s.play(t, []ablotest.Generation{ablotest.V055, ablotest.Newest}[round%2]), checked)
				if t.Failed() {
					t.Fatalf("in draw %d", round)
				}
			}
		})
	}
}

// tryCall makes one call, and reports whether it got past the client's checks.
func (d *drawer) tryCall(receiver, method string) bool {
	var cancel context.CancelFunc
	d.ctx, cancel = context.WithTimeout(d.ctx, time.Second) // ends watches and waits
	defer cancel()
	call := reflect.ValueOf(receivers[receiver](d)).MethodByName(method)
	before := d.wire.count()
	err := finish(d.call(receiver+"."+method, call))
	sent := d.wire.count() > before
	if unknown, ok := errors.AsType[*ablo.UnknownOutcomeError](err); ok && method == "Settle" {
		err = unknown.Err // bad input leaves the earlier write as unknown as it was
	}
	// A commit that creates one row twice gets the error of a taken id, without a request.
	createsTwice := method == "Commit" && errors.Is(err, ablo.ErrExists)
	if err != nil && !sent && !createsTwice && !errors.Is(err, ablo.ErrInvalid) {
		d.t.Errorf("refused without ErrInvalid: %v", err)
	}
	return sent || err == nil
}

// finish runs a returned loop, releases a returned claim, and gives the call's error.
func finish(results []reflect.Value) (err error) {
	for _, result := range results {
		if result.Kind() == reflect.Func {
			for _, failure := range result.Seq2() {
				err, _ = failure.Interface().(error)
			}
		}
		switch value := result.Interface().(type) {
		case error:
			err = value
		case interface{ Release() error }:
			if !result.IsNil() {
				_ = value.Release() // only its request is of interest
			}
		}
	}
	return err
}

func checkRequests(t *testing.T, exchanges []exchange, checked map[string]bool) {
	for _, e := range exchanges {
		request := e.method + e.url.RequestURI() + e.requestHeader.Get("Idempotency-Key") + string(e.requestBody)
		if checked[request] {
			continue
		}
		checked[request] = true
		if err := ourDocument(t).checkRequest(t.Context(), e); err != nil {
			t.Errorf("%.600v\n%.600v", e, err)
		}
		// No drawn text has this character, so an encoder put it in place of the caller's bytes.
		if bytes.Contains(e.requestBody, []byte(`\ufffd`)) || bytes.Contains(e.requestBody, []byte("\ufffd")) {
			t.Errorf("text was changed on its way: %.600v", e)
		}
	}
}

func TestEveryWayToBuildAnArgumentIsDrawn(t *testing.T) {
	all := builders(ablo.NewModel[task](ablotest.New().Client(), "tasks"))
	built := map[string]bool{}
	for _, builder := range all {
		built[reflect.TypeOf(builder).Out(0).Name()] = true
	}
	for name, declaration := range publicAPI(t) {
		// A method of the built type itself is found by reflection.
		refines := strings.HasPrefix(name, declaration.result+".")
		if built[declaration.result] && !refines && all[name] == nil && undrawn[name] == "" {
			t.Errorf("%s is not drawn: add it to builders", name)
		}
	}
}

// declaration is what reflection cannot tell of a function: that it exists, and its parameters' names.
type declaration struct {
	parameters   []string
	takesContext bool
	result       string // the first one's type
}

// publicAPI reads the exported functions and methods of package ablo, as "Eq" and "Model.Get".
func publicAPI(t *testing.T) map[string]declaration {
	paths, err := filepath.Glob("../../ablo/*.go")
	must(t, err)
	all := map[string]declaration{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		must(t, err)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Name.IsExported() && ast.IsExported(qualifiedName(f)) {
				all[qualifiedName(f)] = describe(f.Type)
			}
		}
	}
	if len(all) == 0 {
		t.Fatal("package ablo was not found")
	}
	return all
}

func qualifiedName(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return f.Name.Name
	}
	receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"), "[")
	return receiver + "." + f.Name.Name
}

func describe(f *ast.FuncType) (d declaration) {
	for _, field := range f.Params.List {
		d.takesContext = d.takesContext || types.ExprString(field.Type) == "context.Context"
		for _, name := range field.Names {
			d.parameters = append(d.parameters, name.Name)
		}
	}
	if f.Results != nil {
		d.result = types.ExprString(f.Results.List[0].Type)
	}
	return d
}
