package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const exampleTypes = "-type orders.cents=int64 -type orders.views=int64 -type orders.items=[]Item -type orders.address=Address "

// inScratch moves to an empty folder, as go generate would run there, and returns the example's files.
func inScratch(t *testing.T) (schema, code string) {
	schema, code = read(t, filepath.Join("example", "schema.json")), read(t, filepath.Join("example", "models.gen.go"))
	t.Chdir(t.TempDir())
	t.Setenv("GOPACKAGE", "example")
	t.Setenv("ABLO_API_KEY", "")
	return schema, code
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, args string, status int, message string) {
	t.Helper()
	var out strings.Builder
	if got := run(t.Context(), strings.Fields(args), &out, &out); got != status || !strings.Contains(out.String(), message) {
		t.Errorf("ablogen %s: status %d and %q, want %d and %q", args, got, &out, status, message)
	}
}

func asOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestGenerateAndCheck(t *testing.T) {
	schema, code := inScratch(t)
	write(t, "s.json", asOnWindows(schema))
	expect(t, exampleTypes+"-schema s.json -check", exitDrift, "does not exist")
	expect(t, exampleTypes+"-schema s.json", 0, "")
	if read(t, "models.gen.go") != code {
		t.Error("the example is out of date: run go generate")
	}
	write(t, "models.gen.go", asOnWindows(code))
	expect(t, exampleTypes+"-schema s.json -check", 0, "")

	write(t, "s.json", strings.Replace(schema, `"todo"`, `"open"`, 1))
	expect(t, exampleTypes+"-schema s.json -check", exitDrift, "differs from the schema at line")
	write(t, "s.json", strings.Replace(schema, `"title"`, `"a,b"`, 1))
	expect(t, exampleTypes+"-schema s.json", exitTrouble, `-skip "tasks.a,b"`)
	if read(t, "models.gen.go") != asOnWindows(code) {
		t.Error("a check or a failed run changed the file")
	}
	expect(t, exampleTypes+"-schema s.json -skip tasks.a,b", 0, "")
	expect(t, exampleTypes+"-schema s.json -skip tasks.a,b -check", 0, "")
}

func TestDeployedAndSavedSchemasAgree(t *testing.T) {
	schema, code := inScratch(t)
	write(t, "declared.json", schema)
	models, err := ablotest.ReadSchema("declared.json")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(ablotest.New(ablotest.WithSchema(models...)))
	defer server.Close()
	t.Setenv("ABLO_API_URL", server.URL)
	expect(t, exampleTypes, exitTrouble, "ABLO_API_KEY")
	t.Setenv("ABLO_API_KEY", ablotest.APIKey)
	expect(t, exampleTypes+"-out -", 0, code)
	expect(t, exampleTypes, 0, "")
	expect(t, exampleTypes+"-save new/s.json", 0, "")
	server.Close()
	expect(t, exampleTypes+"-schema new/s.json -check", 0, "")
}

func TestUnreadableSchemas(t *testing.T) {
	inScratch(t)
	for text, message := range map[string]string{
		"\xff\xfe{\x00}\x00": "UTF-16",
		"\x00{\x00}":         "UTF-16",
		"{\"a\":\"\xfc\"}":   "not valid UTF-8",
		"\ufeff\r\n":         "empty",
		"{\n\"a\":1,\n}":     "s.json: line 3",
		"{}\n\nx\n":          "s.json: line 3",
		"x":                  "line 1",
		"{\n\"a\":\nx}":      "s.json: line 3",
		"{\n\"a\":\n[1 2]}":  "s.json: line 3",
		"{":                  "line 1",
		"[]":                 "not a schema",
		"{}":                 "no models",
	} {
		write(t, "s.json", text)
		expect(t, "-schema s.json", exitTrouble, message)
	}
}

func TestMisuse(t *testing.T) {
	schema, _ := inScratch(t)
	write(t, "s.json", schema)
	write(t, "mine.go", "package example\n")
	for args, message := range map[string]string{
		"s.json":              "unexpected argument",
		"-out mine.go":        "not written by ablogen",
		"-save mine.go":       "is a Go file",
		"-check -save t.json": "cannot go with",
		"-package=":           "no package name",
		"-package my-models":  "not a Go package name",
	} {
		expect(t, "-schema s.json "+args, exitTrouble, message)
	}
}
