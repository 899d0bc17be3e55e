package dev

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func TestOnePortServesBothAPIsAndTheStream(t *testing.T) {
	server := start(t, "--seed", writeFile(t, "tasks.jsonl", "\ufeff{\"id\":\"t1\",\"title\":\"007\"}\r\n\r\n"))
	client, _ := server.client(t)
	for change, err := range realtime.Changes(t.Context(), client, ablo.FromBeginning()) {
		must(t, err)
		wantAll(t, string(change.Data), `"title":"007"`)
		break
	}
	server.url = server.env["POSTWIND_URL"]
	status, body := server.send(t, "POST", "/api/v1/projects/p/lists", `{"name":"news"}`, "Authorization", "Bearer "+server.env["POSTWIND_KEY"])
	if status != http.StatusCreated {
		t.Errorf("Postwind answered %d %s", status, body)
	}
}

func TestFlagsShapeTheServer(t *testing.T) {
	server := start(t, "--generation", "0.55", "--rate-limit", "1/1h")
	for _, want := range []int{http.StatusNotFound, http.StatusTooManyRequests} { // 0.55 has no batch reads
		if status, body := server.send(t, "POST", "/api/v1/reads", "{}"); status != want {
			t.Errorf("got %d %s, want %d", status, body, want)
		}
	}
}

func TestLostReplyTakesEffectAndShowsOnThePage(t *testing.T) {
	server := start(t, "--lose-replies", "1", "--latency", "1ms")
	if status, _ := server.send(t, "POST", "/api/v1/models/tasks", `{"id":"t1","data":{"title":"unheard"}}`); status != 0 {
		t.Errorf("the reply arrived, with %d", status)
	}
	_, page := server.send(t, "GET", "/", "")
	wantAll(t, page, "unheard", "reply lost")
}

func TestBadSettingsAreRefused(t *testing.T) {
	schema := writeFile(t, "schema.json", `{"models":[{"key":"tasks","fields":{"title":{"type":"string"}}}]}`)
	seed := func(content string) []string {
		return []string{"--schema", schema, "--seed", writeFile(t, "tasks.jsonl", content)}
	}
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	for want, args := range map[string][]string{
		"--allow-remote":         {"--addr", ":0"},
		"newest or 0.55":         {"--generation", "1"},
		"600/12s":                {"--rate-limit", "600"},
		"from 0 to 1":            {"--lose-replies", "10"},
		"--database -1s":         {"--database", "-1s"},
		"negative":               {"--latency", "-1s"},
		"surewrite import":       {"--seed", writeFile(t, "tasks.csv", "id\n")},
		"has no <model>.jsonl":   {"--seed", t.TempDir()},
		"tasks.jsonl:2: an earl": seed("{\"id\":\"a\"}\n{\"id\":\"a\"}"),
		`needs an "id"`:          seed(`{"id":7}`),
		"one JSON object":        seed(`[{"id":"a"}]`),
		"UTF-8":                  seed("{\"id\":\"caf\xe9\"}"),
		`no field "colour"`:      seed(`{"id":"a","colour":"red"}`),
		"type string":            seed(`{"id":"a","title":7}`),
	} {
		if err := execute(stopped, io.Discard, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	server := start(t, "--allow-host", "ablo")
	for _, path := range []string{"/", "/api/v1/models/tasks"} {
		for header, want := range map[[2]string]int{
			{"Host", "other.test"}:          http.StatusForbidden,
			{"Origin", "http://other.test"}: http.StatusForbidden,
			{"Origin", "null"}:              http.StatusForbidden,
			{"Host", "localhost:1"}:         http.StatusOK,
			{"Host", "[::1]:1"}:             http.StatusOK,
			{"Host", "ablo:7411"}:           http.StatusOK,
		} {
			if status, _ := server.send(t, "GET", path, "", header[:]...); status != want {
				t.Errorf("%s with %v: got %d, want %d", path, header, status, want)
			}
		}
	}
}

func TestPageShowsTextAsTextAndNoKey(t *testing.T) {
	var seed strings.Builder
	for i := range 26 {
		fmt.Fprintf(&seed, `{"id":"t%02d","title":"<b>row %d</b>"}`+"\n", i, i)
	}
	server := start(t, "--seed", writeFile(t, "tasks.jsonl", seed.String()))
	for _, key := range []string{"sk_first", "sk_second"} {
		server.send(t, "POST", "/api/v1/models/tasks/t00/claim", `{"queue":true}`, "Authorization", "Bearer "+key)
	}
	_, page := server.send(t, "GET", "/", "")
	wantAll(t, page, "&lt;b&gt;row 0&lt;/b&gt;", "1 held, 1 waiting", "holds, fence token", "waits, 1st in line", "from=t20", ">/api/v1/models/tasks/t00/claim</a>")
	for _, unwanted := range []string{"<b>", "sk_", "row 25"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	_, page = server.send(t, "GET", "/?from=t25", "")
	wantAll(t, page, "row 25", "Previous")
	if status, _ := server.send(t, "POST", "/", ""); status != http.StatusMethodNotAllowed {
		t.Errorf("POST / gave %d", status)
	}
}
