package check

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
)

// inLagOnly applies a breakage only from a queued receipt until the next look at a commit record.
func inLagOnly(broken breakage) breakage {
	return func(next http.RoundTripper) transport {
		var lagging atomic.Bool
		return func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.Path, "/commits/") {
				lagging.Store(false)
			}
			if strings.HasSuffix(r.URL.Path, "/commits") && lagging.Swap(true) {
				return broken(next)(r)
			}
			return next.RoundTrip(r)
		}
	}
}

// keepingFirstOperation applies the first operation of a commit of several, whatever becomes of the rest.
func keepingFirstOperation(marker string) breakage {
	return func(next http.RoundTripper) transport {
		return func(r *http.Request) (*http.Response, error) {
			var commit api.CommitRequest
			r, body, _ := withBodyRead(r)
			if json.Unmarshal(body, &commit) == nil && len(commit.Operations) > 1 && strings.Contains(string(body), marker) {
				commit.Operations = commit.Operations[:1]
				part, _ := http.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), strings.NewReader(encoded(commit)))
				part.Header = r.Header.Clone()
				part.Header.Set("Idempotency-Key", newName())
				if resp, err := next.RoundTrip(part); err == nil {
					_ = resp.Body.Close()
				}
			}
			return next.RoundTrip(r)
		}
	}
}

// loggingLate keeps the first update out of the log until a later change has been served.
func loggingLate(next http.RoundTripper) transport {
	var late string
	var overtaken bool
	return func(r *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(r)
		if err != nil || overtaken || !strings.HasSuffix(r.URL.Path, "/logs") {
			return resp, err
		}
		var page map[string]json.RawMessage
		var entries []json.RawMessage
		_ = json.NewDecoder(resp.Body).Decode(&page)
		_ = json.Unmarshal(page["data"], &entries)
		entries = slices.DeleteFunc(entries, func(entry json.RawMessage) bool {
			if !strings.Contains(string(entry), `"op":"update"`) {
				return false
			}
			if late == "" {
				late = string(entry)
			}
			overtaken = overtaken || late != string(entry)
			return late == string(entry)
		})
		page["data"] = json.RawMessage(encoded(entries))
		resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(encoded(page))), -1
		return resp, nil
	}
}

var (
	droppingReads  = inRequests("/commits", `,"reads":\[.*\]`, ``)
	stampingAhead  = inReplies("/models", `"stamp":(\d+)`, `"stamp":${1}0`)
	droppingReadAt = inRequests("/commits", `,"readAt":\d+`, ``)
)

// databaseBreakages break a check on a connected database. Each is listed under what the check must then say.
var databaseBreakages = map[string]map[string]breakage{
	"guard-queued":   {"a readAt from before a queued write was accepted": inLagOnly(droppingReadAt)},
	"premise-queued": {"a premise from before a queued write was accepted": inLagOnly(droppingReads)},
	"guard-missing": {
		"after its create, was accepted":            droppingReads,
		"while its create was queued, was accepted": inLagOnly(droppingReads),
	},
	"read-stamp":       {"a read had the old value": stampingAhead},
	"page-stamp":       {"a list had the old value": stampingAhead},
	"confirmed-read":   {"whose receipt said confirmed": confirmingEarly(`/commits$`)},
	"confirmed-record": {"whose record said confirmed": confirmingEarly(`/commits/`)},
	"commit-atomic": {
		"a part of a refused commit was applied": keepingFirstOperation(`"readAt"`),
		"refused commit was applied":             keepingFirstOperation(`"where"`),
		"unmet where was accepted":               inRequests("/commits", `,"where":\{[^}]*\}`, ``),
	},
	"claim-lost": {
		"names an expired claim was accepted":    inRequests("/commits", `"claimId":"[^"]*",`, ``),
		"a part of a refused commit was applied": keepingFirstOperation(`"claimId"`),
	},
	"refusal-record": {
		"left no record":                      inReplies("/commits/", `(?s)^.*"rejected".*$`, `null`),
		"lacks the operation's transactionId": inReplies("/commits/", `"transactionId"`, `"dropped"`),
		"lacks the time":                      inReplies("/commits/", `"createdAt":"\d{4}`, `"createdAt":"1999`),
	},
	"json-list": {
		`[] came back as another`:    inRequests("/commits", `"meta":\[\]`, `"meta":{}`),
		`"[1]" came back as another`: inRequests("/commits", `"meta":"\[1\]"`, `"meta":[1]`),
	},
	"log-order": {"below a position already served": loggingLate},
}

// confirmingEarly turns queued into confirmed on the paths that match, except in the record of a create.
func confirmingEarly(path string) breakage {
	return func(next http.RoundTripper) transport {
		return func(r *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(r)
			if err != nil || !regexp.MustCompile(path).MatchString(r.URL.Path) {
				return resp, err
			}
			reply, _ := io.ReadAll(resp.Body)
			text := string(reply)
			if !strings.Contains(strings.ToLower(text), `"action":"create"`) {
				text = strings.ReplaceAll(text, `"queued"`, `"confirmed"`)
			}
			resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(text)), -1
			return resp, nil
		}
	}
}

func TestEachCheckOfADatabaseCanFail(t *testing.T) {
	for _, p := range probes {
		for want, broken := range databaseBreakages[p.name] {
			simulate(t, p.name, func(t *testing.T) {
				sim := seeded(declared, connected)
				got, err := checkOnly(t.Context(), t, []probe{p}, broken(sim), "--write")
				if line := got.Checks[0]; err == nil || line.Verdict != fails || !strings.Contains(line.Seen, want) {
					t.Errorf("the line is %s: %s; want a failure with %q", line.Verdict, line.Seen, want)
				}
				wantUntouched(t, sim)
			})
		}
	}
}
