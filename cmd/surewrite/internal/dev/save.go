package dev

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/natefinch/atomic"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// A save is all or nothing, even if the process is killed. Its files are written
// to draftFolder, which is then renamed to readyFolder. From that moment the save
// counts, and whoever finds readyFolder moves its files into place.
const (
	draftFolder = ".draft"
	readyFolder = ".ready"
)

const (
	savePause = 100 * time.Millisecond
	// restPerSave lengthens the pause after a slow save, so that saving takes at most a fifth of a core.
	restPerSave = 4
)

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

// save replaces the file of each model that has changed, and adds the commits that changed them.
func (d *dataFolder) save() error {
	if err := d.finishSave(); err != nil {
		return err
	}
	if err := d.prepareSave(); err != nil {
		return err
	}
	return d.finishSave()
}

func (d *dataFolder) prepareSave() error {
	now := d.sim.Snapshot(d.mark)
	changed := slices.DeleteFunc(now.Tables, func(t ablotest.Table) bool { return t.Position == d.saved[strings.ToLower(t.Model)] })
	if len(changed)+len(now.Commits) == 0 {
		return nil
	}
	draft := filepath.Join(d.dir, draftFolder)
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	for _, table := range changed {
		name := cmp.Or(d.names[strings.ToLower(table.Model)], fileName(table.Model))
		if err := writeLines(filepath.Join(draft, name), rowsOf(table)); err != nil {
			return err
		}
	}
	if err := writeLines(filepath.Join(draft, commitFile), slices.Values(now.Commits)); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(d.dir, readyFolder)); err != nil {
		return err
	}
	d.mark = now.Mark
	for _, table := range changed {
		d.saved[strings.ToLower(table.Model)] = table.Position
	}
	return nil
}

// finishSave moves the files of a save into place. It is safe to repeat after a kill.
func (d *dataFolder) finishSave() error {
	ready := filepath.Join(d.dir, readyFolder)
	files, err := os.ReadDir(ready)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, file := range files {
		put := atomic.ReplaceFile
		if file.Name() == commitFile {
			put = appendFile
		}
		if err := put(filepath.Join(ready, file.Name()), filepath.Join(d.dir, file.Name())); err != nil {
			return err
		}
	}
	return os.RemoveAll(ready)
}

func rowsOf(table ablotest.Table) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		for _, row := range table.From("") {
			if !yield(row) {
				return
			}
		}
	}
}

func writeLines(path string, values iter.Seq[json.RawMessage]) error {
	var lines bytes.Buffer
	for value := range values {
		// A client may have sent a value that spans lines.
		if err := json.Compact(&lines, value); err != nil {
			return err
		}
		lines.WriteByte('\n')
	}
	return atomic.WriteFile(path, &lines)
}
