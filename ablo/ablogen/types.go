package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A typeChoice is the Go type that -type gives a field.
type typeChoice struct {
	// containers is what stands before the name, such as "[]" or "map[string]".
	containers, importPath, name string
}

// The pattern admits only what is safe to put into code, once the import path is quoted.
var typePattern = regexp.MustCompile(`^((?:(?:\[\]|map\[string\])\*?)*)(?:([\w~-][\w.~/-]*)\.)?([\pL_][\pL\pN_]*)$`)

// typeChoices holds the values of -type, by "model.field".
type typeChoices map[string]typeChoice

func (c typeChoices) add(flag string) error {
	cut := strings.LastIndexByte(flag, '=')
	if cut < 0 {
		return errors.New("write it as model.field=Type")
	}
	field, spelling := flag[:cut], flag[cut+1:]
	parts := typePattern.FindStringSubmatch(spelling)
	if _, twice := c[field]; twice {
		return fmt.Errorf("%s is given a type twice", field)
	}
	switch {
	case strings.HasPrefix(spelling, "*"):
		return errors.New("leave out the *: an optional field becomes a pointer by itself")
	case parts == nil || token.IsKeyword(parts[3]):
		return errors.New("write the type as int64, Details, []Item, map[string]int or example.com/money.Amount")
	}
	c[field] = typeChoice{parts[1], parts[2], parts[3]}
	return nil
}

// basicKind returns the sort of a predeclared type, or 0 for any other.
func (c typeChoice) basicKind() types.BasicInfo {
	if object := types.Universe.Lookup(c.name); object != nil && c.containers+c.importPath == "" {
		if basic, ok := object.Type().(*types.Basic); ok {
			return basic.Info()
		}
	}
	return 0
}

// imports gives each package a name in the generated file. A path does not show its package's own name.
type imports map[string]string

var majorVersion = regexp.MustCompile(`[/.]v\d+$`)

// spell returns a type as the file writes it.
func (used imports) spell(c typeChoice) string {
	if c.importPath == "" {
		return c.containers + c.name
	}
	if used[c.importPath] == "" {
		used[c.importPath] = used.freeName(c.importPath)
	}
	return c.containers + used[c.importPath] + "." + c.name
}

func (used imports) freeName(importPath string) string {
	base := strings.ToLower(pascal(path.Base(majorVersion.ReplaceAllString(importPath, ""))))
	if !token.IsIdentifier(base) || types.Universe.Lookup(base) != nil {
		base = "pkg" + base
	}
	taken := slices.AppendSeq([]string{"ablo", "c", "row", "v"}, maps.Values(used))
	name := base
	for n := 2; slices.Contains(taken, name); n++ {
		name = base + strconv.Itoa(n)
	}
	return name
}

// lines returns the import lines of the standard library, and those of other modules.
func (used imports) lines() (standard, other []string) {
	for _, importPath := range slices.Sorted(maps.Keys(used)) {
		line := strconv.Quote(importPath)
		if root, _, _ := strings.Cut(importPath, "/"); strings.Contains(root, ".") {
			other = append(other, used[importPath]+" "+line)
		} else if used[importPath] == importPath || importPath == "encoding/json" && used[importPath] == "json" {
			standard = append(standard, line)
		} else {
			standard = append(standard, used[importPath]+" "+line)
		}
	}
	return standard, other
}
