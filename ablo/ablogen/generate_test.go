package main

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
)

type fields = map[string]api.SchemaField

var (
	tagPieces = []string{
		"a", "A", "id", "ID", "type", "func", "time", "json", "ablo", "New", "Model", "Field", "X", "x2d",
		"9", "٣", "_", "-", " ", ".", "é", "ß", "ǆ", "名", "*/", "//", "{{", "%s",
	}
	anyPieces = append([]string{"", `"`, "''", ",", "`", `\`, "\n", "\r", "\x00", "\ufeff", "\u0301", "🙂", "\n//go:build x\n"}, tagPieces...)
)

func randomModels(r *rand.Rand) (models []api.SchemaModel, names []string) {
	name := func(pieces []string) (s string) {
		for range 1 + r.IntN(2) {
			s += pieces[r.IntN(len(pieces))]
		}
		names = append(names, s)
		return s
	}
	kinds := []api.FieldType{"string", "number", "boolean", "date", "json", "enum", "enum", "new\nkind"}
	fieldPieces := [][]string{tagPieces, tagPieces, anyPieces}[r.IntN(3)]
	for range 1 + r.IntN(4) {
		m := api.SchemaModel{Key: name(anyPieces), Typename: name(anyPieces), Fields: fields{}}
		for range r.IntN(8) {
			f := api.SchemaField{Type: kinds[r.IntN(len(kinds))], IsOptional: r.IntN(2) == 0}
			for range r.IntN(5) {
				f.EnumValues = append(f.EnumValues, name(anyPieces))
			}
			if r.IntN(4) == 0 {
				f.EnumValues = f.EnumValues[:r.IntN(1+len(f.EnumValues))]
				f.EnumNumbers = []float64{1, -1, 0, 1.5, 15}[:r.IntN(6)]
			}
			m.Fields[name(fieldPieces)] = f
		}
		models = append(models, m)
	}
	return models, names
}

func compiledPackages(fset *token.FileSet) types.Importer {
	return importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
}

func TestAnyNameCompilesOrIsNamed(t *testing.T) {
	fset := token.NewFileSet()
	checker := types.Config{Importer: compiledPackages(fset)}
	const rounds = 400
	compiled := 0
	for seed := range uint64(rounds) {
		models, names := randomModels(rand.New(rand.NewPCG(seed, 0)))
		code, err := generate(models, config{pkg: "p"})
		if err != nil {
			if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(err.Error(), strconv.Quote(name)) }) {
				t.Fatalf("seed %d: the error names nothing: %v", seed, err)
			}
			continue
		}
		compiled++
		file, err := parser.ParseFile(fset, "p.go", code, 0)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		pkg, err := checker.Check("p", fset, []*ast.File{file}, nil)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, code)
		}
		if got, want := encodedKeys(pkg), declaredKeys(models); !slices.Equal(got, want) {
			t.Fatalf("seed %d: structs encode %q, want %q", seed, got, want)
		}
		slices.Reverse(models)
		again, _ := generate(models, config{pkg: "p"})
		if formatted, _ := format.Source(code); !bytes.Equal(again, code) || !bytes.Equal(formatted, code) {
			t.Fatalf("seed %d: the output is unstable or unformatted\n%s", seed, code)
		}
	}
	if compiled < rounds/2 || compiled == rounds {
		t.Errorf("%d of %d schemas gave code; want most, and some errors", compiled, rounds)
	}
}

// encodedKeys asks encoding/json itself what the generated tags mean.
func encodedKeys(pkg *types.Package) (keys []string) {
	for _, name := range pkg.Scope().Names() {
		row, ok := pkg.Scope().Lookup(name).Type().Underlying().(*types.Struct)
		if _, isType := pkg.Scope().Lookup(name).(*types.TypeName); !ok || !isType {
			continue
		}
		var members []reflect.StructField
		for i := range row.NumFields() {
			members = append(members, reflect.StructField{Name: row.Field(i).Name(), Tag: reflect.StructTag(row.Tag(i)), Type: reflect.TypeFor[bool]()})
		}
		value := reflect.New(reflect.StructOf(members)).Elem()
		for i := range members {
			value.Field(i).SetBool(true)
		}
		var decoded map[string]bool
		encoded, _ := json.Marshal(value.Interface())
		_ = json.Unmarshal(encoded, &decoded)
		keys = slices.AppendSeq(keys, maps.Keys(decoded))
	}
	return slices.Sorted(slices.Values(keys))
}

func declaredKeys(models []api.SchemaModel) (keys []string) {
	for _, m := range models {
		keys = slices.AppendSeq(keys, maps.Keys(m.Fields))
		if _, hasID := m.Fields["id"]; !hasID && len(m.Fields) > 0 {
			keys = append(keys, "id")
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func TestNames(t *testing.T) {
	text := api.SchemaField{Type: "string"}
	code, err := generate([]api.SchemaModel{
		{Key: "taskStatus"},
		{Key: "tasks", Typename: "Task", Fields: fields{
			"userId": text, "user_id": text, "2fa": text, "名前": text, "a,b": text,
			"status": {Type: "enum"}, "op": {Type: "enum", EnumValues: []string{"<", "eq", "Zu\u0308rich"}},
		}},
	}, config{pkg: "p", skip: []string{"tasks.a,b"}})
	if err != nil {
		t.Fatal(err)
	}
	flat := strings.Join(strings.Fields(string(code)), " ")
	for _, want := range []string{
		"UserID_userId string", "UserID_user_id string", "X2fa string", "X名前 string", "Status Task_status",
		"type TaskStatus = ablo.Fields", `TaskOp_x3c TaskOp = "<"`, `TaskOpEq TaskOp = "eq"`, "TaskOpZurich TaskOp",
	} {
		if !strings.Contains(flat, want) {
			t.Errorf("no %q in\n%s", want, code)
		}
	}
}

func TestRefusedFields(t *testing.T) {
	text := api.SchemaField{Type: "string"}
	for want, c := range map[string]struct {
		fields fields
		skip   []string
	}{
		`field "a,b" of model "m": a json tag`:     {fields: fields{"a,b": text}},
		`field "a" of model "m" has no type`:       {fields: fields{"a": {}}},
		`field "A" of model "m" cannot be skipped`: {fields{"a": text, "A": text}, []string{"m.A"}},
		`-skip "m.b" matches no`:                   {fields{"a": text}, []string{"m.b"}},
		"leaves no model":                          {skip: []string{"m"}},
	} {
		if _, err := generate([]api.SchemaModel{{Key: "m", Fields: c.fields}}, config{pkg: "p", skip: c.skip}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
