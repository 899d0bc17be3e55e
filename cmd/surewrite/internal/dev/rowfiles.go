package dev

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const extension = ".jsonl"

// rowFile is a JSON Lines file that is named after its model.
type rowFile struct{ path, model string }

// fileName escapes a model's name, which without a schema is whatever a client sent.
func fileName(model string) string { return url.QueryEscape(model) + extension }

func rowFileAt(path string) (rowFile, error) {
	stem, named := strings.CutSuffix(filepath.Base(path), extension)
	model, err := url.QueryUnescape(stem)
	if !named || err != nil || model == "" {
		return rowFile{}, fmt.Errorf(`%s: give JSON Lines in a file named <model>%s; "surewrite import" reads other files`, path, extension)
	}
	return rowFile{path, model}, nil
}

// findRowFiles returns the file at path, or the row files in that folder.
func findRowFiles(path string) ([]rowFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		file, err := rowFileAt(path)
		return []rowFile{file}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []rowFile
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != extension {
			continue
		}
		file, err := rowFileAt(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// loadSeeds loads the seeds of the models that the data folder, which may be nil, does not hold.
func loadSeeds(sim *ablotest.Server, paths []string, folder *dataFolder, messages *log.Logger) error {
	for _, path := range paths {
		files, err := findRowFiles(path)
		if err != nil {
			return fmt.Errorf("--seed: %w", err)
		}
		if len(files) == 0 {
			return fmt.Errorf("--seed: %s has no <model>%s file", path, extension)
		}
		for _, file := range files {
			if folder != nil && folder.holds(file.model) {
				messages.Printf("Skipping %s: the data folder already has %s.", file.path, file.model)
				continue
			}
			if err := file.load(sim); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f rowFile) load(sim *ablotest.Server) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, math.MaxInt)
	seen := map[string]bool{}
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		err := checkLine(line, seen)
		if err == nil {
			err = sim.SeedJSON(f.model, line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", f.path, number, err)
		}
	}
	return lines.Err()
}

// checkLine makes sure that a line is a row with an id of its own, and adds the id to seen.
func checkLine(line []byte, seen map[string]bool) error {
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return errors.New("the text is not UTF-8; save the file again as UTF-8")
	}
	var row map[string]json.RawMessage
	if err := json.Unmarshal(line, &row); err != nil {
		return fmt.Errorf("each line must be one JSON object: %w", err)
	}
	var id string
	if err := json.Unmarshal(row["id"], &id); err != nil || id == "" {
		return errors.New(`the row needs an "id" that is a string`)
	}
	if seen[id] {
		return fmt.Errorf("an earlier line has the id %q too", id)
	}
	seen[id] = true
	return nil
}
