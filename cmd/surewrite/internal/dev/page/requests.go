package page

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/internal/peek"
)

const (
	requestsShown = 10
	rowsNamed     = 3 // of one commit
)

type requestsSection struct {
	Total        int
	FailuresOnly bool
	Key          string // only this write's attempts are shown
	Lines        []requestLine
	Pager        pager

	Folded              []requestLine
	Polls, FailedPolls  int // 0 where only one row or key is shown
	AllLink, FailedLink string
}

type requestLine struct {
	entry
	PathLink  string // to the row, if the path names it
	NamedRows []peek.RowName
	MoreRows  int
	KeyLink   string
}

// requestsOf lists the requests that the address asks for. If about is not nil, it chooses among them.
func (s *server) requestsOf(f frame, about func(entry) bool) requestsSection {
	entries, folded, total := s.journal.read()
	section := requestsSection{
		Total: total, FailuresOnly: f.Get("failed") != "", Key: f.Get("key"),
		AllLink:    f.With("requests", "failed", "", "key", "", "requests", ""),
		FailedLink: f.With("requests", "failed", "1", "key", "", "requests", ""),
	}
	unwanted := func(e entry) bool {
		return section.FailuresOnly && !e.Failed() || section.Key != "" && e.Key != section.Key || about != nil && !about(e)
	}
	shareRows(entries)
	entries = slices.DeleteFunc(entries, unwanted)
	slices.SortFunc(entries, func(a, b entry) int { return b.Serial - a.Serial })
	shown, pages := pageOfRequests(f.address, entries)
	section.Pager = pages
	for _, e := range shown {
		section.Lines = append(section.Lines, lineOf(f, e))
	}

	// Failures come first, and the order does not depend on which poll came last.
	folded = slices.DeleteFunc(folded, unwanted)
	slices.SortFunc(folded, func(a, b entry) int { return slices.Compare(foldOrder(a), foldOrder(b)) })
	for _, e := range folded {
		if about != nil || section.Key != "" {
			e.Times = 0 // the count includes requests about other rows and keys
		}
		section.Folded = append(section.Folded, lineOf(f, e))
		section.Polls += e.Times
		if e.Failed() {
			section.FailedPolls += e.Times
		}
	}
	return section
}

// pageOfRequests chooses the part to show of entries that are sorted newest first. The address
// names the newest one to show, so that an older page stands still while requests come in.
func pageOfRequests(a address, entries []entry) ([]entry, pager) {
	start := 0
	if newest := a.number("requests"); newest > 0 {
		start = max(0, slices.IndexFunc(entries, func(e entry) bool { return e.Serial <= newest }))
	}
	end := min(start+requestsShown, len(entries))
	linkTo := func(index int) string {
		if index <= 0 {
			return a.With("requests", "requests", "")
		}
		return a.With("requests", "requests", strconv.Itoa(entries[index].Serial))
	}
	p := pager{First: start + 1, Last: end, Total: len(entries)}
	if start > 0 {
		p.Previous = linkTo(start - requestsShown)
	}
	if end < len(entries) {
		p.Next = linkTo(end)
	}
	return entries[start:end], p
}

// shareRows gives a write's rows to its attempts that were refused before the server read their body.
func shareRows(entries []entry) {
	rows := map[*write][]peek.RowName{}
	for _, e := range entries {
		if e.write != nil && len(e.Rows) > 0 {
			rows[e.write] = e.Rows
		}
	}
	for i, e := range entries {
		if len(e.Rows) == 0 {
			entries[i].Rows = rows[e.write]
		}
	}
}

func foldOrder(e entry) []string {
	return []string{
		strconv.FormatBool(!e.Failed()), e.Caller, cmp.Or(e.Route, e.Path), e.Code, e.Message,
		strconv.Itoa(e.Status), strconv.FormatBool(e.Lost), e.Branch,
	}
}

// Identity tells the script which line of an earlier rendering this one is.
func (e entry) Identity() string {
	if onlyLooks(e.Request) {
		return strings.Join(foldOrder(e), " ")
	}
	return strconv.Itoa(e.Serial)
}

func lineOf(f frame, e entry) requestLine {
	line := requestLine{entry: e, KeyLink: f.With("requests", "key", e.Key, "failed", "", "requests", "")}
	if len(e.Rows) == 1 && strings.Contains(e.Route, "/{model}/{id}") {
		line.PathLink = rowLink(e.Branch, e.Rows[0].Model, e.Rows[0].ID)
		return line
	}
	line.NamedRows = e.Rows[:min(len(e.Rows), rowsNamed)]
	line.MoreRows = len(e.Rows) - len(line.NamedRows)
	return line
}
