package layers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/surewrite/surewrite"

// A pattern is a directory of the module, with "/..." if it includes those beneath.
type patterns []string

var (
	shared       = patterns{".", "internal/..."}
	simulators   = patterns{"ablo/ablotest/...", "postwind/postwindtest/..."}
	faults       = patterns{"simtest", "internal/fault", "internal/peek"}
	receivers    = patterns{"ablo/realtime", "ablo/session", "ablo/webhook"}
	belowEngines = patterns{
		"ablo/api", "ablo/internal/lease", "ablo/internal/mint", "ablo/internal/rowjson", "ablo/internal/read", "ablo/internal/rowid",
		"ablo/internal/refusal", "ablo/internal/turns", "ablo/internal/gather", "ablo/internal/textedit",
	}
	clients = patterns{"ablo", "postwind"}
	public  = slices.Concat(clients, receivers, simulators, patterns{".", "simtest", "ablo/api", "postwind/api", "ablo/mirror", "ablo/worker"})
)

type layer struct{ packages, mayImport patterns }

// A package belongs to the first layer that names it.
var layers = []layer{
	{patterns{"cmd/surewrite/internal/dev/page"}, slices.Concat(simulators, patterns{"internal/peek"})},
	{patterns{"cmd/..."}, slices.Concat(public, patterns{"cmd/..."})},
	{patterns{"examples/..."}, public},
	{patterns{"ablo/ablogen/..."}, patterns{".", "ablo", "ablo/api", "ablo/ablogen/..."}},

	{patterns{"ablo/ablotest/..."}, slices.Concat(faults, patterns{"ablo/ablotest/...", "ablo"})},
	{patterns{"postwind/postwindtest/..."}, slices.Concat(faults, patterns{"postwind/postwindtest/...", "postwind"})},
	{faults, faults},

	{patterns{"ablo/worker/..."}, slices.Concat(receivers, patterns{".", "ablo", "ablo/mirror", "ablo/worker/...", "ablo/internal/feed", "ablo/internal/rowid", "internal/pipeline"})},
	{patterns{"ablo/mirror/..."}, slices.Concat(receivers, patterns{".", "ablo", "ablo/mirror/...", "ablo/internal/feed", "ablo/internal/write", "ablo/internal/rowjson", "internal/pipeline"})},
	{receivers, slices.Concat(shared, patterns{"ablo", "ablo/internal/...", "ablo/api"})},
	{patterns{"ablo/internal/rowjson"}, patterns{".", "internal/codec"}},
	{patterns{"ablo/internal/bulk"}, slices.Concat(shared, belowEngines, patterns{"ablo/internal/write"})},
	{patterns{"ablo/internal/..."}, slices.Concat(shared, belowEngines)},
	{patterns{"ablo"}, slices.Concat(shared, patterns{"ablo/internal/...", "ablo/api"})},
	{patterns{"postwind", "postwind/internal/..."}, slices.Concat(shared, patterns{"postwind/internal/...", "postwind/api"})},
	{patterns{"ablo/api", "postwind/api"}, shared},
	{shared, shared},
}

func (ps patterns) match(dir string) bool {
	return slices.ContainsFunc(ps, func(p string) bool {
		parent, isTree := strings.CutSuffix(p, "/...")
		return dir == parent || isTree && strings.HasPrefix(dir, parent+"/")
	})
}

func TestImportsPointDown(t *testing.T) {
	for name, file := range sources(t) {
		dir := path.Dir(name)
		i := slices.IndexFunc(layers, func(l layer) bool { return l.packages.match(dir) })
		if i < 0 {
			t.Errorf("%s is in no layer: add its package here and to docs/architecture.md", name)
			continue
		}
		for _, imported := range imports(file) {
			if !layers[i].mayImport.match(imported) {
				t.Errorf("%s imports %s, but its layer may import only %v", name, imported, layers[i].mayImport)
			}
		}
	}
}

// The patterns above cannot say "all of internal but one", so this test does.
func TestOnlySimulatorsImportFaults(t *testing.T) {
	for name, file := range sources(t) {
		dir := path.Dir(name)
		for _, imported := range imports(file) {
			if imported == "internal/fault" && !faults.match(dir) && !simulators.match(dir) {
				t.Errorf("%s imports %s, which is the simulators' code", name, imported)
			}
		}
	}
}

func TestRootImportsOnlyLeaves(t *testing.T) {
	graph := map[string][]string{}
	for name, file := range sources(t) {
		dir := path.Dir(name)
		graph[dir] = append(graph[dir], imports(file)...)
	}
	for _, imported := range graph["."] {
		if len(graph[imported]) > 0 {
			t.Errorf("the root imports %s, which imports %v", imported, graph[imported])
		}
	}
}

// A simulator that used a client's logic would repeat its mistakes and so hide them.
// It may hand out a client, and refuse its own input with ErrInvalid.
func TestSimulatorsUseNoClientLogic(t *testing.T) {
	allowed := regexp.MustCompile(`^(ErrInvalid|Client|NewClient|Option|With[A-Z]\w*)$`)
	for name, file := range sources(t) {
		if !simulators.match(path.Dir(name)) {
			continue
		}
		for node := range ast.Preorder(file) {
			use, ok := node.(*ast.SelectorExpr)
			if !ok {
				continue
			}
			pkg, ok := use.X.(*ast.Ident)
			if ok && clients.match(pkg.Name) && !allowed.MatchString(use.Sel.Name) {
				t.Errorf("%s uses %s.%s", name, pkg.Name, use.Sel.Name)
			}
		}
	}
}

// sources parses the module's files, other than tests, whatever their build tags.
func sources(t *testing.T) map[string]*ast.File {
	t.Helper()
	tree := os.DirFS("../..")
	files := map[string]*ast.File{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			_, noModule := fs.Stat(tree, name+"/go.mod")
			if noModule == nil || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			return nil
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		files[name], err = parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.SkipObjectResolution)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}

// imports lists the directories of this module that a file imports.
func imports(file *ast.File) []string {
	var dirs []string
	for _, spec := range file.Imports {
		rest, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
		if ours {
			dirs = append(dirs, path.Join(".", rest))
		}
	}
	return dirs
}
