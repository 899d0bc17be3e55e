package doctest

import (
	"os"
	"path/filepath"
	"testing"
)

const root = "../.."

func pages(t *testing.T) []string {
	t.Helper()
	manual, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(manual) == 0 {
		t.Fatalf("no pages in docs/: %v", err)
	}
	return append(manual, root+"/README.md", root+"/CHANGELOG.md")
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
