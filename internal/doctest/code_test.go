package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	// With these linked in, a change to the SDK voids this package's cached test result.
	_ "github.com/surewrite/surewrite/ablo/ablogen/example"
	_ "github.com/surewrite/surewrite/ablo/ablotest/stream"
	_ "github.com/surewrite/surewrite/ablo/mirror"
	_ "github.com/surewrite/surewrite/ablo/realtime"
	_ "github.com/surewrite/surewrite/ablo/session"
	_ "github.com/surewrite/surewrite/ablo/webhook"
	_ "github.com/surewrite/surewrite/ablo/worker"
	_ "github.com/surewrite/surewrite/postwind/postwindtest"
)

var (
	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```$")
	// A snippet may name a result only to show that it is there.
	unused = regexp.MustCompile(`declared and not used|imported (as \S+ )?and not used`)
)

func TestGoBlocksCompile(t *testing.T) {
	c := newChecker(t)
	blocks := 0
	for _, page := range pages(t) {
		text := read(t, page)
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			blocks++
			place := fmt.Sprintf("%s:%d", page, 1+strings.Count(text[:at[2]], "\n"))
			if err := c.check(prelude(t, page), place, text[at[2]:at[3]]); err != nil {
				t.Error(err)
			}
		}
	}
	if blocks == 0 {
		t.Error("found no Go code")
	}
}

func TestWrongBlocksFail(t *testing.T) {
	c := newChecker(t)
	for block, want := range map[string]string{
		"tasks.Upsert(ctx, id)\n":         "page.md:7: tasks.Upsert undefined",
		"\n_, err = tasks.Get(ctx, 42)\n": "page.md:8: cannot use 42",
		"func f() { ablo.Missing() }\n":   "undefined: ablo.Missing",
		"package main\nvar _ = tasks\n":   "undefined: tasks",
		"if err != nil {\n":               "expected",
	} {
		if err := c.check(prelude(t, "page.md"), "page.md:7", block); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", block, err, want)
		}
	}
}

func prelude(t *testing.T, page string) string {
	t.Helper()
	own := filepath.Join("testdata", strings.TrimSuffix(filepath.Base(page), ".md")+".go")
	if _, err := os.Stat(own); err != nil {
		return read(t, "testdata/default.go")
	}
	return read(t, own)
}

type checker struct {
	files   *token.FileSet
	imports types.Importer
}

// newChecker has the go command compile whatever the preludes import.
func newChecker(t *testing.T) checker {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-deps", "-export", "-f", "{{.ImportPath}}={{.Export}}", "./testdata")
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		compiled[path] = file
	}
	files := token.NewFileSet()
	return checker{files, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })}
}

// check type-checks a block as a file if it starts with a package clause, as declarations if
// it starts with a function, and otherwise as a function's body.
func (c checker) check(prelude, place, block string) error {
	source := "\n//line " + place + "\n" + block
	if strings.HasPrefix(block, "package ") {
		prelude = ""
	} else if !strings.HasPrefix(block, "func ") {
		source = "func _() error {" + source + "return nil\n}"
	}
	file, err := parser.ParseFile(c.files, "prelude.go", prelude+source, 0)
	if err != nil {
		return err
	}
	var faults []error
	config := types.Config{Importer: c.imports, Error: func(err error) {
		if !unused.MatchString(err.Error()) {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("snippet", c.files, []*ast.File{file}, nil) // Error has seen every fault
	return errors.Join(faults...)
}
