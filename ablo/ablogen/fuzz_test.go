package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"
)

func FuzzSchema(f *testing.F) {
	f.Add([]byte(`{"models":[{"key":"tasks","typename":"Task","fields":{"a-b":{"type":"enum","enumValues":["x\n",""]},"at":{"type":"date","isOptional":true}}},{"key":"*/"}]}`))
	f.Add([]byte("\ufeff{\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		schema, err := parseSchema(data)
		if err != nil {
			return
		}
		models, err := planModels(schema.Models, config{}, imports{})
		if err != nil || assignNames(models) != nil {
			return
		}
		code, err := generate(schema.Models, config{pkg: "models"})
		if err != nil {
			t.Fatalf("an accepted schema gives no Go: %v", err)
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), "", code, parser.DeclarationErrors)
		if err != nil {
			t.Fatalf("%v in\n%s", err, code)
		}
		constructors := 0
		for node := range ast.Preorder(parsed) {
			if function, ok := node.(*ast.FuncDecl); ok && function.Recv == nil {
				constructors++
			}
		}
		if constructors != len(schema.Models) {
			t.Errorf("%d constructors for %d models in\n%s", constructors, len(schema.Models), code)
		}
	})
}
