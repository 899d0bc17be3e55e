package dev

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/simtest"
)

// These keep the page small however much the server holds.
const (
	rowsShown    = 25
	columnsShown = 30
	claimsShown  = 100
	recentShown  = 12
	runesShown   = 200
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"clip": clip}).Parse(pageSource))

// page is what the template shows. It is given no header, query or body of a request, so no key can show.
type page struct {
	Paused      bool
	From        string
	Tables      []ablotest.Table
	Model       string
	Rows        rowGrid
	Claims      []claimLine
	Held, Queue int
	Log         []ablotest.Change
	Traffic     []traffic
}

type rowGrid struct {
	Columns     []string
	MoreColumns int
	Cells       [][]cell
	Next        string // the id that starts the next page
}

type cell struct {
	Text   string
	IsText bool // so that the text "7" and the number 7 look different
}

type claimLine struct {
	ablotest.Claim
	Left time.Duration
}

type traffic struct {
	Service string
	Total   int
	Recent  []requestLine
}

type requestLine struct {
	Method, Path, Fault string
	Status              int
}

func (s simulators) servePage(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	p := page{
		Paused: query.Has("paused"), From: query.Get("from"),
		Tables: s.ablo.Tables(), Log: s.ablo.LastChanges(recentShown),
		Traffic: []traffic{
			{"Ablo", s.ablo.RequestCount(), recentRequests(s.ablo.Requests())},
			{"Postwind", s.postwind.RequestCount(), recentRequests(s.postwind.Requests())},
		},
	}
	slices.Reverse(p.Log)
	if len(p.Tables) > 0 {
		table := chooseTable(p.Tables, query.Get("model"))
		p.Model, p.Rows = table.Model, gridOf(table, p.From)
	}
	holders, waiters := s.ablo.AllHolders(), s.ablo.AllWaiters()
	p.Held, p.Queue, p.Claims = len(holders), len(waiters), claimLines(slices.Concat(holders, waiters))

	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'")
	w.Header().Set("Cache-Control", "no-store")
	_ = pageTemplate.Execute(w, p) // fails only when the browser has gone
}

// chooseTable gives the model asked for, or else the first that has rows.
func chooseTable(tables []ablotest.Table, model string) ablotest.Table {
	i := slices.IndexFunc(tables, func(t ablotest.Table) bool { return t.Model == model })
	if i < 0 {
		i = slices.IndexFunc(tables, func(t ablotest.Table) bool { return t.Len > 0 })
	}
	return tables[max(i, 0)]
}

func gridOf(table ablotest.Table, from string) rowGrid {
	var grid rowGrid
	var rows []map[string]json.RawMessage
	union := map[string]json.RawMessage{}
	for id, encoded := range table.From(from) {
		if len(rows) == rowsShown {
			grid.Next = id
			break
		}
		var row map[string]json.RawMessage
		_ = json.Unmarshal(encoded, &row) // the simulator stores only objects
		rows = append(rows, row)
		maps.Copy(union, row)
	}
	delete(union, "id")
	columns := append([]string{"id"}, slices.Sorted(maps.Keys(union))...)
	grid.Columns = columns[:min(len(columns), columnsShown)]
	grid.MoreColumns = len(columns) - len(grid.Columns)
	for _, row := range rows {
		var cells []cell
		for _, column := range grid.Columns {
			cells = append(cells, cellOf(row[column]))
		}
		grid.Cells = append(grid.Cells, cells)
	}
	return grid
}

func cellOf(value json.RawMessage) cell {
	var text *string
	if err := json.Unmarshal(value, &text); err != nil || text == nil {
		return cell{Text: string(value)}
	}
	return cell{Text: *text, IsText: true}
}

// claimLines groups claims by row and otherwise keeps their order.
func claimLines(claims []ablotest.Claim) []claimLine {
	slices.SortStableFunc(claims, func(a, b ablotest.Claim) int {
		return slices.Compare([]string{a.Model, a.RowID}, []string{b.Model, b.RowID})
	})
	var lines []claimLine
	for _, claim := range claims[:min(len(claims), claimsShown)] {
		lines = append(lines, claimLine{claim, time.Until(claim.ExpiresAt).Round(time.Second)})
	}
	return lines
}

// recentRequests gives the last few, newest first.
func recentRequests(requests []simtest.Request) []requestLine {
	var lines []requestLine
	for _, r := range slices.Backward(requests[max(0, len(requests)-recentShown):]) {
		line := requestLine{Method: r.Method, Path: r.Path, Status: r.HandlerStatus}
		switch {
		case r.Fault == nil:
		case r.Fault.LoseReply:
			line.Fault = "reply lost"
		default:
			line.Fault = fmt.Sprintf("delayed %v", r.Fault.Delay)
		}
		lines = append(lines, line)
	}
	return lines
}

// Link gives the address of a page of a model's rows.
func (page) Link(model, from string, paused bool) string {
	query := url.Values{"model": {model}, "from": {from}}
	if paused {
		query.Set("paused", "1")
	}
	return "/?" + query.Encode()
}

func clip(text string) string {
	start := fmt.Sprintf("%.*s", runesShown, text)
	if len(start) < len(text) {
		start += "…"
	}
	return strings.ToValidUTF8(start, "\ufffd")
}
