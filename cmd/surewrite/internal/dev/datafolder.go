package dev

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const (
	savePause = 100 * time.Millisecond
	// restPerSave lengthens the pause after a slow save, so that saving takes at most a fifth of a core.
	restPerSave = 4
)

// dataFolder keeps one row file for each model. Only one goroutine may use it at a time.
type dataFolder struct {
	dir     string
	sim     *ablotest.Server
	lock    *flock.Flock
	commits commitFile

	// Both are by lower-cased model, since the simulator ignores case.
	paths map[string]string // the files that were there at the start
	saved map[string]int64  // the position that each file reflects
}

// openDataFolder locks dir, creating it if need be, and loads its rows into sim.
func openDataFolder(dir string, sim *ablotest.Server) (*dataFolder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	d := &dataFolder{dir: dir, sim: sim, lock: flock.New(filepath.Join(dir, ".lock")), paths: map[string]string{}, saved: map[string]int64{}}
	d.commits = commitFile{path: filepath.Join(dir, commitFileName), sim: sim}
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("--data: another surewrite dev is using %s", dir)
	}
	if err := d.load(); err != nil {
		d.release()
		return nil, err
	}
	return d, nil
}

func (d *dataFolder) release() { _ = d.lock.Unlock() } // the process's end unlocks it too

func (d *dataFolder) holds(model string) bool { return d.paths[strings.ToLower(model)] != "" }

func (d *dataFolder) load() error {
	files, err := findRowFiles(d.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if d.holds(file.model) {
			return fmt.Errorf("%s: another file in the folder has the same model", file.path)
		}
		if err := file.load(d.sim); err != nil {
			return err
		}
		d.paths[strings.ToLower(file.model)] = file.path
	}
	for _, table := range d.sim.Tables() {
		// Saving would make a second file, and rows deleted since would come back from the first.
		if table.Len > 0 && !d.holds(table.Model) {
			return fmt.Errorf("--data: a file in %s is named after a typename; name it %s", d.dir, fileName(table.Model))
		}
		d.saved[strings.ToLower(table.Model)] = table.Position
	}
	return d.commits.load()
}

// keepSaving saves until ctx ends. A failure is reported once and tried again.
func (d *dataFolder) keepSaving(ctx context.Context, messages *log.Logger) {
	failing := false
	for ctx.Err() == nil {
		began := time.Now()
		err := d.save()
		if err != nil && !failing {
			messages.Printf("Rows are not being saved: %v", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(max(savePause, restPerSave*time.Since(began))):
		}
	}
}

// save replaces the file of each model that has changed.
func (d *dataFolder) save() error {
	var failures []error
	// The commits go first and are no older than the rows. A kill may then lose a write, but never lets one apply twice.
	tables := d.sim.Tables()
	if err := d.commits.save(); err != nil {
		failures = append(failures, fmt.Errorf("saving %s: %w", d.commits.path, err))
	}
	for _, table := range tables {
		key := strings.ToLower(table.Model)
		if table.Position == d.saved[key] {
			continue
		}
		path := d.paths[key]
		if path == "" {
			path = filepath.Join(d.dir, fileName(table.Model))
		}
		if err := writeRows(path, table); err != nil {
			failures = append(failures, fmt.Errorf("saving %s: %w", path, err))
			continue
		}
		d.saved[key] = table.Position
	}
	return errors.Join(failures...)
}

func writeRows(path string, table ablotest.Table) error {
	var lines bytes.Buffer
	for _, row := range table.From("") {
		// A client may have sent a value that spans lines.
		if err := json.Compact(&lines, row); err != nil {
			return err
		}
		lines.WriteByte('\n')
	}
	return atomic.WriteFile(path, &lines)
}
