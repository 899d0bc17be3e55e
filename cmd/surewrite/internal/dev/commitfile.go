package dev

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/natefinch/atomic"
)

const (
	// commitFile has a line for each commit, so that its idempotency key and its record outlive a restart.
	commitFile = ".commits"
	// commitLife is how long Ablo keeps the record of a commit.
	commitLife = 90 * 24 * time.Hour
)

// loadCommits gives the simulator the commits that still count, and leaves only those in the file.
func (d *dataFolder) loadCommits() error {
	path := filepath.Join(d.dir, commitFile)
	content, err := os.ReadFile(path) //nolint:gosec // The user names the folder.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var kept bytes.Buffer
	for line := range bytes.Lines(content) {
		if !d.counts(line) {
			continue
		}
		if err := d.sim.SeedCommit(line); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		kept.Write(line)
	}
	d.mark = d.sim.Snapshot(0).Mark
	return atomic.WriteFile(path, &kept)
}

// counts reports whether a line is a commit whose rows the folder still has.
func (d *dataFolder) counts(line []byte) bool {
	var commit struct {
		CreatedAt time.Time `json:"createdAt"`
		Models    []string  `json:"models"`
	}
	if json.Unmarshal(line, &commit) != nil {
		return false // a blank line, or one that a kill cut off; an interrupted save is appended again in full
	}
	wasRemoved := func(model string) bool { return !d.holds(model) }
	return time.Since(commit.CreatedAt) < commitLife && !slices.ContainsFunc(commit.Models, wasRemoved)
}

// appendFile starts on a new line, in case an earlier append was cut off.
func appendFile(from, to string) error {
	lines, err := os.ReadFile(from) //nolint:gosec // The user names the folder.
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) //nolint:gosec // As above.
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), lines...))
	return errors.Join(err, file.Close())
}
