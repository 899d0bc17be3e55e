package ablotest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const savedSchema = "\ufeff{\r\n" + `"active":true,"models":[{"key":"tasks","typename":"Task","hash":"h","conflict":null,"fields":{
	"status":{"type":"enum","enumValues":["todo","done"],"isOptional":false},
	"rank":{"type":"enum","enumValues":[1,2],"isOptional":true},"count":{"type":"number","isOptional":true},
	"title":{"type":"string","isOptional":true},"open":{"type":"boolean","isOptional":true},
	"due":{"type":"date","isOptional":true},"extra":{"type":"json","isOptional":true}}}]}` + "\r\n"

func readSchema(t *testing.T, text string) ([]ablotest.Model, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ablotest.ReadSchema(path)
}

func TestSavedSchemaIsEnforced(t *testing.T) {
	models, err := readSchema(t, savedSchema)
	if err != nil {
		t.Fatal(err)
	}
	w := start(t, ablotest.WithSchema(models...))
	w.get("/schema").has(200, "models.0.fields.rank.enumValues=[1 2]", "models.0.fields.status.enumValues=[todo done]")
	for _, data := range []string{`"status":"lost"`, `"rank":3`, `"rank":"1"`, `"count":"1"`, `"title":1`, `"open":0`, `"due":"soon"`} {
		w.send("PATCH", task, "", `{"data":{`+data+`}}`).has(400, "code=invalid_input")
		w.commit("", `{"operations":[{"action":"delete","model":"tasks","id":"t1","where":{`+data+`}}]}`).has(400, "code=invalid_input")
		w.get(tasks+"?where="+url.QueryEscape("[["+strings.Replace(data, ":", ",", 1)+"]]")).has(400, "code=invalid_input")
	}
	for clause, status := range map[string]int{
		`"status","IN",["todo","lost"]`: 400, `"count","LIKE","1%"`: 400, `"count",">","1"`: 400,
		`"status","LIKE","t%"`: 200, `"rank",">",0`: 200, `"status","IS",null`: 200, `"due","<","2026-07-21"`: 200,
	} {
		w.get(tasks + "?where=" + url.QueryEscape("[["+clause+"]]")).has(status)
	}
	w.send("PATCH", task, "", `{"data":{"status":null}}`).has(400, "code=not_null_violation")
	w.send("POST", tasks, "", `{"data":{"count":1}}`).has(400, "code=model_required_field_missing", "param=status")
	w.send("PATCH", task, "", `{"data":{"rank":2,"count":null,"title":"","open":false,"due":"2026-07-21 00:00:00+00","extra":[1]}}`).has(200)
	w.Seed("tasks", object{"id": "fixture", "status": ""})
	w.get(tasks+"/fixture").has(200, "data.status=")
}

func TestUnusableSchemaFiles(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfe{\x00}\x00": "UTF-16", `{"models":[]}`: "no models", "{": "unexpected end",
		`{"models":[{"key":"a","fields":{"b":{"type":"blob"}}}]}`: "blob",
	} {
		if _, err := readSchema(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEveryReplyNamesItsVersion(t *testing.T) {
	for generation, want := range map[ablotest.Generation]string{ablotest.V055: "2026-08-15", ablotest.Newest: "2026-09-20"} {
		sim := ablotest.New(ablotest.WithGeneration(generation))
		sim.Inject(ablotest.Fault{Route: "/api/v1/logs", Status: 502}, ablotest.Fault{Route: "/api/v1/schema", Status: 500, Code: "internal_error"})
		for path, status := range map[string]int{"/api/health": 200, "/api/v1/claims": 401, "/api/v1/logs": 502, "/api/v1/schema": 500} {
			served := httptest.NewRecorder()
			sim.ServeHTTP(served, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
			if got := served.Header().Get("Ablo-Version"); got != want || served.Code != status {
				t.Errorf("%s: %d with version %q, want %d with %q", path, served.Code, got, status, want)
			}
		}
	}
}

func TestClaimMetadataIsInItsTarget(t *testing.T) {
	w := start(t)
	w.send("POST", task+"/claim", "", `{"meta":{"step":1}}`).has(201)
	w.get("/claims").has(200, "data.0.target.meta.step=1")
}

func TestPublishedPatternsAndBounds(t *testing.T) {
	w := start(t)
	for group, status := range map[string][2]int{"org:1": {200, 201}, "default": {400, 201}, "Org:1": {400, 400}, "org:": {400, 400}, "1a:b": {400, 400}} {
		w.send("PATCH", task, "", `{"data":{"count":1},"reads":[{"group":"`+group+`","readAt":1}]}`).has(status[0])
		w.send("POST", "/capabilities", "", `{"participantKind":"agent","ttlSeconds":60,"wideScope":true,"syncGroups":["`+group+`"]}`).has(status[1])
		w.send("POST", "/ephemeral_keys", "", `{"user":{"id":"u"},"controlPlaneOnly":true,"syncGroups":["`+group+`"]}`).has(status[1])
	}
	for zone, status := range map[string]int{"Z": 201, "+00:00": 400, "-05:00": 400} {
		w.as(ablotest.ManagementKey).send("POST", "/branches", "", `{"slug":"b","expires_at":"2099-01-01T00:00:00`+zone+`"}`).has(status)
	}
	for length, status := range map[int]int{255: 200, 256: 400} {
		w.commit("", `{"operations":[{"action":"archive","model":"tasks","id":"t1","transactionId":"`+strings.Repeat("é", length)+`"}]}`).has(status)
	}
	minted := w.send("POST", "/capabilities", "", `{"participantKind":"agent","ttlSeconds":60,"wideScope":true}`)
	rotate := fmt.Sprint("/capabilities/", minted.at("capabilityId"), "/rotate")
	w.send("POST", rotate, "", `{"graceSeconds":0}`).has(400, "param=graceSeconds")
	w.send("POST", rotate, "", `{"graceSeconds":1}`).has(201)
}

func TestABodilessPostNeedsALength(t *testing.T) {
	sim := ablotest.New()
	server := httptest.NewServer(sim)
	defer server.Close()
	for _, transport := range []http.RoundTripper{sim, server.Client().Transport} {
		for body, want := range map[io.Reader]int{http.NoBody: 401, io.MultiReader(): 411, io.MultiReader(strings.NewReader("{}")): 401} {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/api/v1/claims/heartbeat", body)
			if err != nil {
				t.Fatal(err)
			}
			resp, err := transport.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			_ = resp.Body.Close()
			if resp.StatusCode != want {
				t.Errorf("%T with %T: got %d, want %d", transport, body, resp.StatusCode, want)
			}
		}
	}
}

func TestUnusableSchemaFileIsInvalidInput(t *testing.T) {
	for _, text := range []string{"{", `{"models":[]}`, `{"models":[{}]}`, "\x00"} {
		if _, err := readSchema(t, text); !errors.Is(err, ablo.ErrInvalid) {
			t.Errorf("%q: got %v, want ErrInvalid", text, err)
		}
	}
}
