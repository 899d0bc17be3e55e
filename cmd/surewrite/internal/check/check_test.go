package check

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
)

var declared = ablotest.WithSchema(ablotest.Model{Key: "privateTasks", Typename: "PrivateTask", Fields: map[string]ablotest.Field{
	"privateTitle": {Type: "string"}, "status": {Enum: []string{"privateTodo", "done"}}, "points": {Type: "number"},
	"urgent": {Type: "boolean"}, "dueAt": {Type: "date", Optional: true}, "meta": {Type: "json"},
}})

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
	var out bytes.Buffer
	cmd := command(network)
	cmd.SilenceUsage = true
	cmd.SetArgs(append(args, "--json"))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(ctx)
	var got report
	if bad := json.Unmarshal(out.Bytes(), &got); bad != nil {
		t.Fatalf("no report: %v; the command gave %v", bad, err)
	}
	if leak := regexp.MustCompile("(?i)private|[sr]k_[a-z]").FindString(out.String()); leak != "" {
		t.Errorf("the report shows %q", leak)
	}
	if got.Operations > maxOperations {
		t.Errorf("it spent %d operations", got.Operations)
	}
	return got, err
}

func simulate(t *testing.T, name string, test func(*testing.T)) {
	t.Setenv("ABLO_API_KEY", ablotest.APIKey)
	t.Setenv("ABLO_API_URL", ablotest.BaseURL)
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func wantUntouched(t *testing.T, sim *ablotest.Server) {
	t.Helper()
	if rows := sim.Rows("privateTasks"); len(rows) != 2 || rows[0]["privateTitle"] != "private" || rows[1]["privateTitle"] != "private" {
		t.Errorf("the rows are now %v", rows)
	}
	for branch, err := range sim.Client().Branches.All(t.Context()) {
		if err != nil || !branch.Root {
			t.Fatalf("a branch is left: %v, %v", branch, err)
		}
	}
}

func TestHealthyServerPasses(t *testing.T) {
	old := ablotest.WithGeneration(ablotest.V055)
	for name, c := range map[string]struct {
		opts    []ablotest.Option
		args    []string
		skipped int
	}{
		"newest":         {opts: []ablotest.Option{declared}},
		"0.55":           {opts: []ablotest.Option{declared, old}},
		"no schema":      {skipped: 1},
		"0.55 no schema": {opts: []ablotest.Option{old}, skipped: 1},
		"quirks":         {opts: []ablotest.Option{declared, ablotest.WithLogGaps(), ablotest.WithTypenameReplies(), ablotest.WithMissingAs404()}},
		"queued writes":  {opts: []ablotest.Option{declared, ablotest.WithConfirmationLag(20 * time.Millisecond)}},
		"own rows":       {opts: []ablotest.Option{declared}, args: []string{"--no-branch", "--write"}, skipped: 1},
	} {
		simulate(t, name, func(t *testing.T) {
			sim := seeded(c.opts...)
			got, err := check(t.Context(), t, stream.New(sim), c.args...)
			t.Log(got.Operations, "operations")
			if err != nil || got.count(holds) != len(probes)-c.skipped {
				t.Errorf("error %v", err)
				for _, line := range got.Checks {
					if line.Verdict != holds {
						t.Log(line.Name, line.Verdict, line.Seen)
					}
				}
			}
			wantUntouched(t, sim)
		})
	}
}

func TestEmptySimulatorPasses(t *testing.T) {
	simulate(t, "with no stream", func(t *testing.T) {
		got, err := check(t.Context(), t, ablotest.New())
		if err != nil || got.count(holds) != len(probes)-1 {
			t.Errorf("%v: %+v", err, got)
		}
	})
}

func TestWithoutBranchOnlyReads(t *testing.T) {
	simulate(t, "refused", func(t *testing.T) {
		sim := seeded(declared)
		got, err := check(t.Context(), t, transport(func(r *http.Request) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "/branches") {
				return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
			}
			if r.Method != http.MethodGet {
				t.Errorf("it sent %s %s", r.Method, r.URL)
			}
			return sim.RoundTrip(r)
		}))
		if err != nil || got.Mode != modeRead || got.count(holds) != 4 {
			t.Errorf("%v: %+v", err, got)
		}
	})
}

func TestInterruptLeavesNothing(t *testing.T) {
	for _, args := range [][]string{nil, {"--no-branch", "--write"}} {
		for _, at := range []int{2, 3, 8, 40, 85, 100} {
			simulate(t, strings.Join(args, " "), func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				sim, sent := seeded(declared), 0
				network := stream.New(sim)
				got, err := check(ctx, t, transport(func(r *http.Request) (*http.Response, error) {
					sent++
					if sent == at {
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
