package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sort"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// loadSchema reads the file at path, or with no path the deployed schema.
func loadSchema(ctx context.Context, path string) (api.Schema, error) {
	if path == "" {
		return deployedSchema(ctx)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return api.Schema{}, err
	}
	schema, err := parseSchema(data)
	if err != nil {
		return schema, fmt.Errorf("%s: %w", path, err)
	}
	return schema, nil
}

func deployedSchema(ctx context.Context) (api.Schema, error) {
	client, err := ablo.NewClient()
	if err != nil {
		return api.Schema{}, fmt.Errorf("%w (to read a saved copy, pass -schema)", err)
	}
	schema, err := client.Schema(ctx)
	if err == nil && len(schema.Models) == 0 {
		err = errors.New("no models are deployed on this key's branch")
	}
	return schema, err
}

func parseSchema(data []byte) (schema api.Schema, err error) {
	// Valid JSON holds no zero byte, and UTF-16 has one in each ASCII character.
	if bytes.Contains(data, []byte{0}) {
		return schema, errors.New("the file is UTF-16 or binary: save it as UTF-8")
	}
	if !utf8.Valid(data) {
		return schema, errors.New("the file is not valid UTF-8: save it as UTF-8")
	}
	data = withoutBOM(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return schema, errors.New("the file is empty")
	}
	err = json.Unmarshal(data, &schema)
	if !json.Valid(data) {
		return schema, fmt.Errorf("line %d: invalid JSON: %w", lineAt(data, firstBadByte(data)), err)
	} else if err != nil {
		return schema, fmt.Errorf("not a schema as -save writes it: %w", err)
	}
	if len(schema.Models) == 0 {
		return schema, errors.New("the file lists no models: make a copy of the schema with -save")
	}
	return schema, nil
}

func saveSchema(path string, schema api.Schema) error {
	data, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(path, append(data, '\n'))
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// firstBadByte finds where data stops being the start of a JSON value, or else its last
// byte. The offset in a syntax error will not do, as each engine of encoding/json has its own.
func firstBadByte(data []byte) int {
	return sort.Search(len(data)-1, func(last int) bool {
		start := data[:last+1]
		err := json.NewDecoder(bytes.NewReader(start)).Decode(new(json.RawMessage))
		unfinished := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		return !unfinished && !json.Valid(start)
	})
}
