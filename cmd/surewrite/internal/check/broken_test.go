package check

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
)

// A breakage stands between the command and a healthy simulator, and breaks one guess.
type breakage func(next http.RoundTripper) transport

func rewritten(body io.ReadCloser, pattern, with string) (io.ReadCloser, int64) {
	text, _ := io.ReadAll(body)
	text = regexp.MustCompile(pattern).ReplaceAll(text, []byte(with))
	return io.NopCloser(bytes.NewReader(text)), int64(len(text))
}

// inRequests rewrites the query and body of each request whose path has route.
func inRequests(route, pattern, with string) breakage {
	return func(next http.RoundTripper) transport {
		return func(r *http.Request) (*http.Response, error) {
			if !strings.Contains(r.URL.Path, route) {
				return next.RoundTrip(r)
			}
			r = r.Clone(r.Context())
			query := url.Values{}
			for name, values := range r.URL.Query() {
				name, value, _ := strings.Cut(regexp.MustCompile(pattern).ReplaceAllString(name+"="+values[0], with), "=")
				query.Set(name, value)
			}
			query.Del("")
			r.URL.RawQuery = query.Encode()
			if r.Body != nil {
				r.Body, r.ContentLength = rewritten(r.Body, pattern, with)
				r.GetBody = nil
			}
			return next.RoundTrip(r)
		}
	}
}

// inReplies rewrites the reply to each request whose path has route.
func inReplies(route, pattern, with string) breakage {
	return func(next http.RoundTripper) transport {
		return func(r *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(r)
			if err == nil && strings.Contains(r.URL.Path, route) {
				resp.Body, resp.ContentLength = rewritten(resp.Body, pattern, with)
			}
			return resp, err
		}
	}
}

func ignoringKeys(next http.RoundTripper) transport {
	return func(r *http.Request) (*http.Response, error) {
		key, fresh := r.Header.Get("Idempotency-Key"), newName()
		r = r.Clone(r.Context())
		r.Header.Set("Idempotency-Key", fresh)
		if key == "" {
			r.Header.Del("Idempotency-Key")
		}
		return inReplies("/v1/", fresh, key)(next)(r)
	}
}

// reversing turns round each list that is ordered by field.
func reversing(field string) breakage {
	return func(next http.RoundTripper) transport {
		return func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			if query := r.URL.Query(); query.Get("order_by") == field {
				query.Set("order", "desc")
				r.URL.RawQuery = query.Encode()
			}
			return next.RoundTrip(r)
		}
	}
}

// renaming gives each request whose path has route a value of its own for a member of the body.
func renaming(route, member string) breakage {
	return func(next http.RoundTripper) transport {
		return func(r *http.Request) (*http.Response, error) {
			return inRequests(route, `"`+member+`":"[^"]*"`, `"`+member+`":"`+newName()+`"`)(next)(r)
		}
	}
}

var breakages = map[string]breakage{
	"stamp":           inReplies("/commits", `"lastSyncId":(\d+)`, `"lastSyncId":${1}0`),
	"guard-row":       droppingReads,
	"guard-fields":    inRequests("/commits", `"fields":\[[^\]]*\],`, ``),
	"guard-create":    inRequests("/commits", `,"readAt":0`, ``),
	"replay":          ignoringKeys,
	"key-reuse":       ignoringKeys,
	"commit-record":   inReplies("/commits/", `"transactionId"`, `"dropped"`),
	"like-escape":     inRequests("/models", `\\\\%`, `%`),
	"null-filter":     inRequests("/models", `"!=","[^"]*"`, `"IS",null`),
	"null-order":      reversing("dueAt"),
	"text-order":      reversing("privateTitle"),
	"date":            inRequests("/models", `\+02:00`, `Z`),
	"large-float":     inRequests("/models", `1\.2345678901234567e`, `1.23457e`),
	"participant":     inRequests("/capabilities", `"syncGroups":\[[^\]]*\],`, ``),
	"participant-key": renaming("/capabilities", "participantId"),
	"claim-repeat":    renaming("/claim", "claimId"),
	"claim-exclusion": inRequests("/capabilities", `"participantId":"[^"]*"`, `"participantId":"everyone"`),
	"claim-heartbeat": inReplies("/claims/heartbeat", `"held"`, `"lost"`),
	"fencing":         inRequests("/commits", `"fenceToken":\d+,`, ``),
	"stream":          inReplies("/logs", `"op":"update"`, `"op":"archive"`),
	"identity":        inReplies("/identity", `"participantKind":"system"`, `"participantKind":"robot"`),
	"list-cursor":     inRequests("/models", `^(cursor|starting_after)=.*`, ``),
	"list-stamp":      inReplies("/models", `"stamp":\d+`, `"stamp":1`),
	"log-cursor":      inRequests("/logs", `^after=[12]\.0$`, `after=3.0`),
	"log-filter":      inRequests("/logs", `^model=.*`, `model=other`),
}

func TestEachCheckCanFail(t *testing.T) {
	for _, p := range probes {
		if len(databaseBreakages[p.name]) > 0 {
			continue
		}
		simulate(t, p.name, func(t *testing.T) {
			var network http.RoundTripper
			if p.name == "claim-write" {
				network = seeded(declared, ablotest.WithGeneration(ablotest.V055), ablotest.WithWritesEndingClaims())
			} else {
				network = breakages[p.name](stream.New(seeded(declared)))
			}
			got, err := check(t.Context(), t, network)
			at := slices.IndexFunc(got.Checks, func(line result) bool { return line.Name == p.name })
			if err == nil || at < 0 || got.Checks[at].Verdict != fails {
				t.Fatalf("the line did not fail; the command gave %v", err)
			}
			t.Logf("%s (%d lines fail)", got.Checks[at].Seen, got.count(fails))
		})
	}
}
