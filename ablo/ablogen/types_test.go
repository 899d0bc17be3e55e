package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
)

func TestWrongUsesDoNotCompile(t *testing.T) {
	const program = `package p
import (
	"time"
	"github.com/surewrite/surewrite/ablo"
	. "github.com/surewrite/surewrite/ablo/ablogen/example"
)
func f(tasks *ablo.Model[Task], orders *ablo.Model[Order], now time.Time) { %s }`
	fset := token.NewFileSet()
	checker := types.Config{Importer: compiledPackages(fset)}
	check := func(use string) error {
		file, err := parser.ParseFile(fset, "p.go", fmt.Sprintf(program, use), 0)
		if err != nil {
			t.Fatal(err)
		}
		_, err = checker.Check("p", fset, []*ast.File{file}, nil)
		return err
	}
	for _, c := range []struct{ right, wrong, reason string }{
		{`TaskFields.Points.Set(2)`, `TaskFields.Points.Set("2")`, "as float64 value"},
		{`OrderFields.Cents.Gt(2)`, `OrderFields.Cents.Gt(2.5)`, "as int64 value"},
		{`TaskFields.Status.Eq(TaskStatusTodo)`, `TaskFields.Status.Eq(WeatherReportCityOslo)`, "TaskStatus value"},
		{`TaskFields.Priority.In(TaskPriority1, 2)`, `TaskFields.Priority.In("1")`, "TaskPriority value"},
		{`TaskFields.Title.Set("")`, `TaskFields.Title.Set(nil)`, "cannot use nil"},
		{`TaskFields.OwnerID.Set("u1")`, `TaskFields.OwnerID.Set(new("u1"))`, "as string value"},
		{`TaskFields.DueAt.Lt(now)`, `TaskFields.DueAt.Lt("2027-01-02")`, "time.Time value"},
		{`TaskFields.DueAt.Clear()`, `TaskFields.Title.Clear()`, "no field or method Clear"},
		{`TaskFields.Details.IsNull()`, `TaskFields.Points.IsNull()`, "no field or method IsNull"},
		{`TaskFields.OwnerID.Like("u%")`, `TaskFields.Points.Like(1)`, "no field or method Like"},
		{`TaskFields.ID.In("a")`, `TaskFields.ID.Set("a")`, "no field or method Set"},
		{`OrderFields.Items.Set([]Item{})`, `OrderFields.Items.Eq([]Item{})`, "no field or method Eq"},
		{`OrderFields.Address.Set(Address{})`, `OrderFields.Address.Set(Item{})`, "Address value"},
		{`OrderFields.Notes.Like("a%")`, `OrderFields.Notes.Set("a")`, "no field or method Set"},
		{`orders.Patch(OrderFields.Cents.Set(1))`, `tasks.Patch(OrderFields.Cents.Set(1))`, "argument to tasks.Patch"},
		{`orders.Increment(nil, "a", OrderFields.Views, 1)`, `orders.Increment(nil, "a", OrderFields.Cents, 1)`, "CounterField"},
	} {
		if err := check(c.right); err != nil {
			t.Errorf("%s: %v", c.right, err)
		}
		if err := check(c.wrong); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: got %v, want an error with %q", c.wrong, err, c.reason)
		}
	}
}

func TestChosenTypes(t *testing.T) {
	schema, _ := inScratch(t)
	write(t, "s.json", schema)
	const chosen = "-schema s.json -type tasks.title=example.com/a/money/v2.Amount -type tasks.ownerId=example.com/b/money.Owner"
	expect(t, chosen, 0, "")
	code := strings.Join(strings.Fields(read(t, "models.gen.go")), " ")
	for _, want := range []string{`money "example.com/b/money"`, `money2 "example.com/a/money/v2"`, "OwnerID *money.Owner", "ScalarField[Task, money2.Amount]"} {
		if !strings.Contains(code, want) {
			t.Errorf("no %q in %s", want, code)
		}
	}
	expect(t, chosen+" -check", 0, "")
	expect(t, "-schema s.json -check", exitDrift, "differs")
	for args, message := range map[string]string{
		"tasks.points":                            "model.field=Type",
		"tasks.point=int":                         "matches no kept field",
		"tasks.id=int":                            "matches no kept field",
		"tasks.points=string":                     "cannot hold",
		"tasks.title=[]Item":                      "cannot hold",
		"tasks.ownerId=*Owner":                    "leave out the *",
		"tasks.details=struct{}":                  "write the type as",
		`tasks.details=a"b.C`:                     "write the type as",
		"tasks.points=int -type tasks.points=int": "twice",
	} {
		expect(t, "-schema s.json -type "+args, exitTrouble, message)
	}
}

func TestFieldsWithADefaultCanBeLeftUnset(t *testing.T) {
	inScratch(t)
	write(t, "s.json", `{"models":[{"key":"tasks","fields":{"points":{"type":"number"},"title":{"type":"string"},`+
		`"done":{"type":"boolean"},"views":{"type":"number","merge":"counter"}}}]}`)
	expect(t, "-schema s.json -has-default tasks.points -type tasks.points=int -has-default tasks.title", 0, "")
	code := strings.Join(strings.Fields(read(t, "models.gen.go")), " ")
	for _, want := range []string{"Points *int `json:\"points,omitzero\"`", "Title *string `json:\"title,omitzero\"`", "Done bool `json:\"done\"`"} {
		if !strings.Contains(code, want) {
			t.Errorf("no %q in %s", want, code)
		}
	}
	for name, message := range map[string]string{"points": "model.field", "tasks.id": "matches no kept field", "tasks.views": "merges edits"} {
		expect(t, "-schema s.json -has-default "+name, exitTrouble, message)
	}
}

func TestOutputFollowsLinkAndUmask(t *testing.T) {
	schema, code := inScratch(t)
	write(t, "s.json", schema)
	if err := os.Symlink("target.go", "link.go"); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	expect(t, "-schema s.json -out link.go", 0, "")
	expect(t, exampleTypes+"-schema s.json -out link.go", 0, "")
	if target, _ := os.Readlink("link.go"); target != "target.go" || read(t, "target.go") != code {
		t.Errorf("the link leads to %q, or its target was not written", target)
	}
	usual, err := os.Create(filepath.Join(t.TempDir(), "usual"))
	if err != nil {
		t.Fatal(err)
	}
	defer usual.Close()
	want, _ := usual.Stat()
	if got, _ := os.Stat("target.go"); got.Mode() != want.Mode() {
		t.Errorf("the mode is %v, want %v", got.Mode(), want.Mode())
	}
}

func BenchmarkGenerate(b *testing.B) {
	for _, count := range []int{50, 500} {
		models := make([]api.SchemaModel, count)
		for i := range models {
			models[i] = api.SchemaModel{Key: fmt.Sprint("model", i), Fields: fields{
				"title": {Type: "string"}, "points": {Type: "number"}, "dueAt": {Type: "date", IsOptional: true},
				"status": {Type: "enum", EnumValues: []string{"todo", "done"}}, "details": {Type: "json", IsOptional: true},
			}}
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, err := generate(models, config{pkg: "p"}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
