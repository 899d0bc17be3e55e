package main

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

var quiet = slog.New(slog.DiscardHandler)

func expect(t *testing.T, handler http.Handler, path, key string, status int, outcome string) {
	t.Helper()
	got := post(t.Context(), handler, path, key, "News")
	if got.Code != status || !strings.Contains(got.Body.String(), `"outcome":"`+outcome+`"`) {
		t.Errorf("POST %s = %d %s, want %d and %s", path, got.Code, got.Body, status, outcome)
	}
}

func TestRun(t *testing.T) {
	if err := run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestEachUsersKeyAppliesOnceAcrossAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows, mail := ablotest.New(), postwindtest.New()
		handler := newHandler(rows.Client(), mail.Client(), quiet)
		key := strings.Repeat("long é ", 100)
		for _, kind := range []string{"tasks", "lists"} {
			rows.Inject(ablotest.Fault{LoseReply: true})
			mail.Inject(postwindtest.Fault{LoseReply: true})
			expect(t, handler, "/users/u1/"+kind, key, 504, "unknown")
			rows.ClearFaults()
			mail.ClearFaults()
			expect(t, handler, "/users/u1/"+kind, key, 201, "applied")
			expect(t, handler, "/users/u2/"+kind, key, 201, "applied")
			expect(t, handler, "/users/u2/"+kind, "", 400, "not_applied")
		}
		if tasks, lists := len(rows.Rows("tasks")), len(mail.Lists(project)); tasks != 2 || lists != 2 {
			t.Errorf("got %d tasks and %d lists, want one of each for each user", tasks, lists)
		}
	})
}

func TestStatusForEachReply(t *testing.T) {
	const (
		tasksURL = ablotest.BaseURL + "/api/v1/models/tasks"
		listsURL = postwindtest.BaseURL + "/api/v1/projects/p1/lists"
	)
	for name, c := range map[string]struct {
		kind, url string
		status    int
		body      string
		want      int
		outcome   string
	}{
		"Ablo refuses":        {"tasks", tasksURL, 403, `{"code":"forbidden","message":"no"}`, 424, "not_applied"},
		"Ablo's proxy fails":  {"tasks", tasksURL, 502, `Bad Gateway`, 504, "unknown"},
		"Postwind creates":    {"lists", listsURL, 201, `{"id":"l1","name":"News"}`, 201, "applied"},
		"Postwind is busy":    {"lists", listsURL, 429, `{}`, 429, "not_applied"},
		"Postwind fails":      {"lists", listsURL, 500, `{}`, 500, "unknown"},
		"Postwind's key jams": {"lists", listsURL, 504, `{"code":"storage_timeout"}`, 500, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mock := httpmock.NewMockTransport()
				mock.RegisterMatcherResponder(http.MethodPost, c.url,
					httpmock.HeaderIs("Idempotency-Key", ablo.Key("u1", "k")),
					httpmock.NewStringResponder(c.status, c.body))
				mock.RegisterNoResponder(httpmock.NewNotFoundResponder(t.Error))
				client := &http.Client{Transport: mock}
				handler := newHandler(ablotest.New().Client(ablo.WithHTTPClient(client)),
					postwindtest.New().Client(postwind.WithHTTPClient(client)), quiet)
				expect(t, handler, "/users/u1/"+c.kind, "k", c.want, c.outcome)
			})
		})
	}
}
