package doctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var testFile = regexp.MustCompile("(?ms)^```go title=\"(\\w+_test\\.go)\"\n(.*?)^```$")

func TestTestFilesPass(t *testing.T) {
	files := 0
	for _, page := range manual(t) {
		for _, match := range testFile.FindAllStringSubmatch(read(t, page), -1) {
			files++
			path := filepath.Join(t.TempDir(), match[1])
			if err := os.WriteFile(path, []byte(match[2]), 0o600); err != nil {
				t.Fatal(err)
			}
			out, err := exec.CommandContext(t.Context(), "go", "test", "-v", path).CombinedOutput()
			if err != nil || !strings.Contains(string(out), "--- PASS") {
				t.Errorf("%s: %s: %v\n%s", page, match[1], err, out)
			}
		}
	}
	if files == 0 {
		t.Error("found no test file")
	}
}
