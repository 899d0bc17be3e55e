package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type group struct {
	Title string
	Codes []code
}

// ClientOnly reports whether the group's codes never come from the server, and so need no constants.
func (g group) ClientOnly() bool { return strings.HasPrefix(g.Title, "Belonging to") }

type code struct {
	Name, Text, Meaning string
	Status              int
	Retryable           bool
}

var (
	groupLine = regexp.MustCompile(`^\[(.+)\]$`)
	codeLine  = regexp.MustCompile(`^([45]\d\d|-)\s+(retry|stop)\s+([a-z0-9]+(?:_[a-z0-9]+)*)(?:\s+(.+))?$`)
)

func parseTable(table string) ([]group, error) {
	var groups []group
	lineOf := map[string]int{}
	for i, line := range strings.Split(table, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if m := groupLine.FindStringSubmatch(line); m != nil {
			groups = append(groups, group{Title: m[1]})
			continue
		}
		m := codeLine.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("line %d: want a status, retry or stop, and a code; got %q", i+1, line)
		}
		if groups == nil {
			return nil, fmt.Errorf("line %d: a code comes before the first [Group]", i+1)
		}
		c := code{Name: constantName(m[3]), Text: m[3], Meaning: m[4], Retryable: m[2] == "retry"}
		c.Status, _ = strconv.Atoi(m[1]) // "-" gives zero
		if first, taken := lineOf[c.Name]; taken {
			return nil, fmt.Errorf("line %d: %s is already on line %d", i+1, c.Name, first)
		}
		lineOf[c.Name] = i + 1
		last := &groups[len(groups)-1]
		last.Codes = append(last.Codes, c)
	}
	if len(lineOf) == 0 {
		return nil, errors.New("the table has no codes")
	}
	return groups, nil
}

var spellings = map[string]string{
	"api": "API", "apikey": "APIKey", "byo": "BYO", "camelcase": "CamelCase", "cli": "CLI",
	"datasource": "DataSource", "db": "DB", "id": "ID", "idb": "IDB", "json": "JSON",
	"jwt": "JWT", "rls": "RLS", "url": "URL", "ws": "WS",
}

func constantName(code string) string {
	name := "Code"
	for word := range strings.SplitSeq(code, "_") {
		name += cmp.Or(spellings[word], strings.ToUpper(word[:1])+word[1:])
	}
	return name
}
