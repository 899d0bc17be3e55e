package check

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
)

var declared = ablotest.WithSchema(ablotest.Model{Key: "privateTasks", Typename: "PrivateTask", Fields: map[string]ablotest.Field{
	"privateTitle": {Type: "string"}, "status": {Enum: []string{"privateTodo", "done"}}, "points": {Type: "number"},
	"urgent": {Type: "boolean"}, "dueAt": {Type: "date", Optional: true}, "meta": {Type: "json"},
}})

var connected = ablotest.WithConnectedDatabase(time.Second)

func seeded(opts ...ablotest.Option) *ablotest.Server {
	sim := ablotest.New(opts...)
	for _, id := range []string{"private1", "private2"} {
		sim.Seed("privateTasks", ablo.Fields{"id": id, "privateTitle": "private", "status": "done", "points": 1, "urgent": true, "meta": ablo.Fields{}})
	}
	return sim
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// check runs the command with --json, and returns its report.
func check(ctx context.Context, t *testing.T, network http.RoundTripper, args ...string) (report, error) {
	t.Helper()
	return checkOnly(ctx, t, probes, network, args...)
}

func checkOnly(ctx context.Context, t *testing.T, chosen []probe, network http.RoundTripper, args ...string) (report, error) {
	t.Helper()
	var out bytes.Buffer
	cmd := command(network, chosen)
	cmd.SilenceUsage = true
	cmd.SetArgs(append(args, "--json"))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(ctx)
	var got report
	if bad := json.Unmarshal(out.Bytes(), &got); bad != nil {
		t.Fatalf("no report: %v; the command gave %v", bad, err)
	}
	if leak := regexp.MustCompile("(?i)private|[srm]k_[a-z]").FindString(out.String()); leak != "" {
		t.Errorf("the report shows %q", leak)
	}
	if got.Operations > maxOperations {
		t.Errorf("it spent %d operations", got.Operations)
	}
	return got, err
}

func simulate(t *testing.T, name string, test func(*testing.T)) {
	t.Setenv("ABLO_API_KEY", ablotest.APIKey)
	t.Setenv(managementKeyVariable, ablotest.ManagementKey)
	t.Setenv("ABLO_API_URL", ablotest.BaseURL)
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func wantUntouched(t *testing.T, sim *ablotest.Server) {
	t.Helper()
	if rows := sim.Rows("privateTasks"); len(rows) != 2 || rows[0]["privateTitle"] != "private" || rows[1]["privateTitle"] != "private" {
		t.Errorf("the rows are now %v", rows)
	}
	for branch, err := range sim.Client(ablo.WithAPIKey(ablotest.ManagementKey)).Branches.All(t.Context()) {
		if err != nil || !branch.Root {
			t.Fatalf("a branch is left: %v, %v", branch, err)
		}
	}
}

// needLag counts the checks that are skipped where no write is queued.
const needLag = 4

func TestHealthyServerPasses(t *testing.T) {
	old, write := ablotest.WithGeneration(ablotest.V055), []string{"--write"}
	quirks := []ablotest.Option{declared, ablotest.WithLogGaps(), ablotest.WithTypenameReplies(), ablotest.WithMissingAs404()}
	for name, c := range map[string]struct {
		opts    []ablotest.Option
		args    []string
		storage storage
		skipped int
	}{
		"newest":               {[]ablotest.Option{declared}, nil, storageHosted, needLag},
		"0.55":                 {[]ablotest.Option{declared, old}, nil, storageHosted, needLag},
		"no schema":            {nil, nil, storageHosted, needLag + 1},
		"0.55 no schema":       {[]ablotest.Option{old}, nil, storageHosted, needLag + 1},
		"quirks":               {quirks, nil, storageHosted, needLag},
		"queued writes":        {[]ablotest.Option{declared, ablotest.WithConfirmationLag(20 * time.Millisecond)}, nil, storageHosted, 0},
		"beside a database":    {[]ablotest.Option{declared, connected}, nil, storageHosted, needLag},
		"own rows":             {[]ablotest.Option{declared}, write, storageUnknown, needLag + 1},
		"database":             {[]ablotest.Option{declared, connected}, write, storageCustomer, 1},
		"database on 0.55":     {[]ablotest.Option{declared, connected, old}, write, storageCustomer, 1},
		"database with quirks": {append(quirks, connected), write, storageCustomer, 1},
		"slow database":        {[]ablotest.Option{declared, ablotest.WithConnectedDatabase(8 * time.Second)}, write, storageCustomer, 1},
	} {
		simulate(t, name, func(t *testing.T) {
			sim := seeded(c.opts...)
			got, err := check(t.Context(), t, stream.New(sim), c.args...)
			t.Log(got.Operations, "operations")
			wantHolding(t, got, err, len(probes)-c.skipped)
			if got.Storage != c.storage || got.Note == "" {
				t.Errorf("the storage is %q, with the note %q", got.Storage, got.Note)
			}
			wantUntouched(t, sim)
		})
	}
}

func wantHolding(t *testing.T, got report, err error, want int) {
	t.Helper()
	if err == nil && got.count(holds) == want {
		return
	}
	t.Errorf("%d checks hold, want %d; error %v", got.count(holds), want, err)
	for _, line := range got.Checks {
		if line.Verdict != holds {
			t.Log(line.Name, line.Verdict, line.Seen)
		}
	}
}

func TestEmptySimulatorPasses(t *testing.T) {
	simulate(t, "with no stream and only a management key", func(t *testing.T) {
		t.Setenv("ABLO_API_KEY", "")
		got, err := check(t.Context(), t, ablotest.New())
		wantHolding(t, got, err, len(probes)-needLag-1)
	})
}

func TestWritesFitUUIDColumns(t *testing.T) {
	simulate(t, "and no update is empty", func(t *testing.T) {
		sim := ablotest.New(connected, ablotest.WithSchema(ablotest.Model{Key: "orders", UUID: true, Fields: map[string]ablotest.Field{
			"accountId": {Type: "string"}, "number": {Type: "number", Unique: true}, "title": {Type: "string", Unique: true},
		}}))
		var values atomic.Int64
		column := regexp.MustCompile(`"(?:id|accountId)":"([^"]*)"`)
		got, err := check(t.Context(), t, transport(func(r *http.Request) (*http.Response, error) {
			r, sent, _ := withBodyRead(r)
			if body := string(sent); strings.Contains(r.URL.Path, "/commits") || strings.Contains(r.URL.Path, "/models") {
				for _, match := range column.FindAllStringSubmatch(body, -1) {
					values.Add(1)
					if err := uuid.Validate(match[1]); err != nil {
						t.Errorf("it sent %s", match[0])
					}
				}
				if strings.Contains(body, `"data":{}`) {
					t.Errorf("it sent an empty update: %s", body)
				}
			}
			return sim.RoundTrip(r)
		}), "--write")
		for _, line := range got.Checks {
			if line.Safety && line.Verdict != holds {
				t.Error(line.Name, line.Verdict, line.Seen)
			}
		}
		if rows := sim.Rows("orders"); err != nil || len(rows) > 0 || values.Load() == 0 {
			t.Errorf("error %v after %d ids, with the rows %v", err, values.Load(), rows)
		}
	})
}

func TestWithoutBranchOnlyReads(t *testing.T) {
	for key, args := range map[string][]string{"": nil, ablotest.ManagementKey: {"--no-branch"}} {
		simulate(t, fmt.Sprint(args), func(t *testing.T) {
			t.Setenv(managementKeyVariable, key)
			sim := seeded(declared, connected)
			got, err := check(t.Context(), t, transport(func(r *http.Request) (*http.Response, error) {
				if r.Method != http.MethodGet {
					t.Errorf("it sent %s %s", r.Method, r.URL)
				}
				return sim.RoundTrip(r)
			}), args...)
			if err != nil || got.Mode != modeRead || got.Storage != storageNone || got.count(holds) != 4 {
				t.Errorf("%v: %+v", err, got)
			}
		})
	}
}

// text runs the command on a simulator, and returns its text report.
func text(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := command(seeded(declared, connected), probes)
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func TestTextReportNamesStorageAndMarksSafety(t *testing.T) {
	for want, args := range map[string][]string{
		`(?s)skipped \* guard-queued .*holds     like-escape .*does not test your database`:                         nil,
		`(?s)holds   \* guard-queued .*Safety rests on these: 18 hold, 0 fail, 0 skipped.*Tested your own database`: {"--write"},
	} {
		simulate(t, fmt.Sprint(args), func(t *testing.T) {
			if got, err := text(t.Context(), args...); err != nil || !regexp.MustCompile(want).MatchString(got) {
				t.Errorf("error %v after:\n%s", err, got)
			}
		})
	}
}

func TestKeyOfTheWrongKindIsNamed(t *testing.T) {
	for _, c := range []struct{ variable, key, flag, want string }{
		{managementKeyVariable, ablotest.APIKey, "--json", "must be an mk_ key"},
		{"ABLO_API_KEY", ablotest.ManagementKey, "--write", "put it in ABLO_MANAGEMENT_KEY"},
	} {
		simulate(t, c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.key)
			if _, err := text(t.Context(), c.flag); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestMeterCountsEachOperationOnce(t *testing.T) {
	m := &meter{next: ablotest.New(), keys: map[string]bool{}}
	for range 2 {
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, ablotest.BaseURL+"/v1/commits", strings.NewReader(`{"operations":[{},{},{}]}`))
		req.Header.Set("Idempotency-Key", "k")
		resp, err := m.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
	}
	if got := m.operations(); got != 3 {
		t.Errorf("it counted %d", got)
	}
}

func TestInterruptWhileMakingBranchLeavesNothing(t *testing.T) {
	for at := 1; at <= 5; at++ {
		simulate(t, fmt.Sprint(at), func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			sim, sent := seeded(declared), 0
			err := run(ctx, settings{}, transport(func(r *http.Request) (*http.Response, error) {
				sent++
				if sent == at {
					interrupt()
				}
				return sim.RoundTrip(r)
			}), probes, io.Discard, io.Discard)
			if err == nil {
				t.Error("the run succeeded")
			}
			wantUntouched(t, sim)
		})
	}
}

func TestInterruptLeavesNothing(t *testing.T) {
	for _, args := range [][]string{nil, {"--write"}} {
		for _, at := range []int{8, 40, 55, 70, 85, 100, 150, 200} {
			simulate(t, strings.Join(args, " "), func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				sim := seeded(declared, connected)
				var sent atomic.Int64
				network := stream.New(sim)
				got, err := check(ctx, t, transport(func(r *http.Request) (*http.Response, error) {
					if int(sent.Add(1)) == at {
						interrupt()
					}
					return network.RoundTrip(r)
				}), args...)
				if err == nil || got.Complete || got.count(fails) > 0 {
					t.Errorf("%v: %+v", err, got)
				}
				wantUntouched(t, sim)
			})
		}
	}
}

func TestLostRepliesFailNoCheck(t *testing.T) {
	for seed, chance := range []float64{0.1, 0.1, 0.1, 0.3, 0.3, 0.3, 0.5, 0.5} {
		simulate(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			sim := seeded(declared, connected, ablotest.WithSeed(uint64(seed)))
			live := stream.New(sim)
			sim.Inject(ablotest.Fault{LoseReply: true, Chance: chance})
			got, _ := check(t.Context(), t, live, "--write")
			for _, line := range got.Checks {
				if line.Verdict == fails || line.Seen == errNotQueued.Error() {
					t.Errorf("%s %s: %s", line.Name, line.Verdict, line.Seen)
				}
			}
			if got.count(holds) < len(probes)/2 {
				t.Errorf("only %s", got.tally())
			}
		})
	}
}

func TestUndecidedCheckIsSkippedAndFailsTheRun(t *testing.T) {
	simulate(t, "unknown each time", func(t *testing.T) {
		chosen := []probe{
			{name: "sound", run: func(*session, context.Context) (string, error) { return "seen", nil }},
			{name: "unlucky", run: func(*session, context.Context) (string, error) {
				return "", &ablo.UnknownOutcomeError{Err: &ablo.Error{Status: http.StatusForbidden}}
			}},
		}
		got, err := checkOnly(t.Context(), t, chosen, seeded(declared, connected), "--write")
		if got.tally() != "1 hold, 0 fail, 1 skipped" || err == nil || !strings.Contains(err.Error(), "run it again") {
			t.Errorf("%s, and the error %v", got.tally(), err)
		}
	})
}
