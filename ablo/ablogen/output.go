package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

var errDrift = errors.New("run ablogen without -check, or give -check the flags that you generate with")

// readCode undoes what Git and editors do to a file on Windows.
func readCode(path string) ([]byte, error) {
	code, err := os.ReadFile(path)
	return bytes.ReplaceAll(withoutBOM(code), []byte("\r\n"), []byte("\n")), err
}

func checkCode(path string, want []byte) error {
	have, err := readCode(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist: %w", path, errDrift)
	case err != nil || bytes.Equal(have, want):
		return err
	}
	same := 0
	for same < min(len(have), len(want)) && have[same] == want[same] {
		same++
	}
	return fmt.Errorf("%s differs from the schema at line %d: %w", path, lineAt(have, same), errDrift)
}

func writeCode(path string, code []byte) error {
	old, err := readCode(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case bytes.Equal(old, code):
		return nil
	case len(old) > 0 && !bytes.Contains(old, []byte(header)):
		return fmt.Errorf("%s was not written by ablogen: remove it, or choose another -out", path)
	}
	return replaceFile(path, code)
}

func replaceFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// The atomic write keeps an existing file's mode, and would replace a link. Opening
	// the file first creates it under the umask, also behind a link that leads nowhere yet.
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_ = file.Close() // nothing was written
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(target, bytes.NewReader(data)); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
