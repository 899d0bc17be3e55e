// Package page is the read-only page of "surewrite dev".
//
// The server renders all of it with html/template, so text from rows stays text.
// A small script fetches the same address again and patches what has changed.
// Each section's search, filter and page is in the address, and has a file here.
package page

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/peek"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assets embed.FS
)

type server struct {
	ablo      peek.Ablo
	postwind  peek.Postwind
	journal   *journal
	searches  searches
	templates *template.Template
}

// New returns the page's handler. Call it before the simulators get their first request.
func New(ablo *ablotest.Server, postwind *postwindtest.Server) http.Handler {
	s := &server{ablo: peek.Into[peek.Ablo](ablo), postwind: peek.Into[peek.Postwind](postwind), journal: newJournal()}
	s.ablo.Watch(s.journal.add)
	s.postwind.Watch(s.journal.add)
	names := participantNames{
		s.ablo.ParticipantOf(ablotest.APIKey):        "ABLO_API_KEY",
		s.ablo.ParticipantOf(ablotest.ManagementKey): "ABLO_MANAGEMENT_KEY",
		"system:ablotest":                            "a seed or data file",
	}
	s.templates = template.Must(template.New("").Funcs(template.FuncMap{
		"brief": brief, "shortenIDs": shortenIDs, "clock": clock, "count": count, "ordinal": ordinal,
		"purpose": purpose, "who": names.of, "rowLink": rowLink, "spelledOut": spelledOut,
	}).ParseFS(templateFiles, "templates/*.html"))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.inFrame(s.serveOverview))
	mux.HandleFunc("GET /row", s.inFrame(s.serveRow))
	mux.Handle("GET /assets/{name}", http.FileServerFS(assets))
	return mux
}

// overview is the front page.
type overview struct {
	frame
	Unused   bool // nothing has been stored or asked for yet
	Rows     rowsSection
	Claims   claimsSection
	Requests requestsSection
	Log      logSection
	Postwind postwindSection
}

func (s *server) serveOverview(w http.ResponseWriter, f frame) {
	tables, log := f.Branch.Data.Snapshot()
	p := overview{
		frame:    f,
		Rows:     s.rowsOf(f, tables, log),
		Claims:   claimsOf(f, f.Branch.Data.Claims()),
		Requests: s.requestsOf(f, nil),
		Log:      logOf(f, log),
		Postwind: postwindOf(f, s.postwind.Resources()),
	}
	p.Unused = log.Len() == 0 && p.Requests.Total == 0
	s.render(w, "overview.html", p)
}

func (s *server) render(w http.ResponseWriter, name string, data any) {
	var html bytes.Buffer
	if err := s.templates.ExecuteTemplate(&html, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(hideKeys(html.Bytes())) // fails only when the browser has gone
}
