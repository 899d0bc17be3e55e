package main

import (
	"os"
	"strings"
	"testing"
)

func TestCommittedCodeMatchesTheTable(t *testing.T) {
	t.Chdir("../..")
	table, err := os.ReadFile(tablePath)
	if err != nil {
		t.Fatal(err)
	}
	const outputPath = "ablo/internal/refusal/codes.gen.go"
	want, err := os.ReadFile(outputPath)
	if err != nil {
		t.Fatal(err)
	}
	for _, newline := range []string{"\n", "\r\n"} {
		got, err := generate(outputs[outputPath], strings.ReplaceAll(string(table), "\n", newline))
		if err != nil || string(got) != string(want) {
			t.Errorf("with %q line ends the output differs from %s (error: %v)", newline, outputPath, err)
		}
	}
}

func TestBadTableNamesTheCause(t *testing.T) {
	for table, want := range map[string]string{
		"":                   "no codes",
		"409 stop a":         "line 1: a code comes before",
		"[G]\n409 maybe a":   "line 2: want a status",
		"[G]\n200 stop a":    "line 2: want a status",
		"[G]\n409 stop a__b": "line 2: want a status",
		"[G]\n401 stop apikey_x\n401 stop api_key_x": "line 3: CodeAPIKeyX is already on line 2",
	} {
		if _, err := generate("public", table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", table, err, want)
		}
	}
}
