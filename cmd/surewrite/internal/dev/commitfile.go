package dev

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/natefinch/atomic"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const commitFileName = ".commits"

// commitFile keeps a line for each applied commit, so that its idempotency key outlives a restart.
type commitFile struct {
	path string
	sim  *ablotest.Server
	mark int64 // of the last commit in the file
	// whole is false while the file may end in a part of a line, or hold commits that have aged out.
	whole bool
}

func (f *commitFile) load() error {
	content, err := os.ReadFile(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	number := 0
	for line := range bytes.Lines(content) {
		number++
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // the server was killed here, before it saved the commit's rows
		}
		if err := f.sim.SeedCommit(line); err != nil {
			return fmt.Errorf("%s:%d: %w", f.path, number, err)
		}
	}
	return nil
}

// save appends the new commits, or writes all anew if the file is not whole.
func (f *commitFile) save() (err error) {
	if !f.whole {
		f.mark = 0
	}
	commits, mark := f.sim.CommitsSince(f.mark)
	var lines bytes.Buffer
	for _, commit := range commits {
		lines.Write(commit)
		lines.WriteByte('\n')
	}
	switch {
	case !f.whole:
		err = atomic.WriteFile(f.path, &lines)
	case lines.Len() > 0:
		err = appendTo(f.path, lines.Bytes())
	}
	f.mark, f.whole = mark, err == nil
	return err
}

func appendTo(path string, lines []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) //nolint:gosec // The user names the folder.
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
