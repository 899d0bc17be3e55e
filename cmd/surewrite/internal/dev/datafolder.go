package dev

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// dataFolder keeps one row file for each model. Only one goroutine may use it at a time.
type dataFolder struct {
	dir  string
	sim  *ablotest.Server
	lock *flock.Flock
	mark int64 // of the last commit that was saved

	// Both are by lower-cased model, since the simulator ignores case.
	names map[string]string // the files that were there at the start
	saved map[string]int64  // the position that each file reflects
}

// openDataFolder locks dir, creating it if need be, and loads its rows into sim.
func openDataFolder(dir string, sim *ablotest.Server) (*dataFolder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	d := &dataFolder{dir: dir, sim: sim, lock: flock.New(filepath.Join(dir, ".lock")), names: map[string]string{}, saved: map[string]int64{}}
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

func (d *dataFolder) holds(model string) bool { return d.names[strings.ToLower(model)] != "" }

func (d *dataFolder) load() error {
	if err := d.finishSave(); err != nil {
		return err
	}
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
		d.names[strings.ToLower(file.model)] = filepath.Base(file.path)
	}
	for _, table := range d.sim.Tables() {
		// Saving would make a second file, and rows deleted since would come back from the first.
		if table.Len > 0 && !d.holds(table.Model) {
			return fmt.Errorf("--data: a file in %s is named after a typename; name it %s", d.dir, fileName(table.Model))
		}
		d.saved[strings.ToLower(table.Model)] = table.Position
	}
	return d.loadCommits()
}
