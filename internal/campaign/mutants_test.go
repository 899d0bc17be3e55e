package campaign

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "build each mutant of the client, and expect the campaign to catch it")

// mutant is the client with one safeguard taken out.
type mutant struct {
	name, dir string
	// from must occur exactly once in the package's source.
	from, to string
	// finding is what the campaign must report.
	finding string
}

var mutants = []mutant{
	{
		name: "fresh key per attempt", dir: "internal/pipeline",
		from: "r.result.Attempts++", to: "r.result.Attempts++; if r.kind == Keyed { r.result.Key = NewKey() }",
		finding: `doubled write .*: (Update|Commit) w`,
	},
	{
		name: "doubt not sticky", dir: "internal/pipeline",
		from: "max(r.doubt, verdict.Raises)", to: "verdict.Raises",
		finding: `misreported outcome .*: Postwind (Lists|Campaigns|Domains|Call)`,
	},
	{
		name: "no guard in Modify", dir: "ablo/internal/write",
		from: "&stored.Stamp, c.edit.Seen", to: "nil, nil",
		finding: `not linearizable`,
	},
	{
		name: "no guard on the rows that Transact only reads", dir: "ablo/internal/write",
		from: "premisesOn(tx.order), transactionTag", to: "nil, transactionTag",
		finding: `false premise .*: Transact`,
	},
	{
		name: "no fence or guard under a claim", dir: "ablo/internal/write",
		from: "return w.row(ctx, op)\n\t})", to: `w.claimID, w.fence, w.readAt = "", nil, nil; return w.row(ctx, op) })`,
		finding: `not linearizable`,
	},
	{
		name: "lease trusted past its end", dir: "ablo/internal/lease",
		from: "g.span - g.span/10", to: "g.span * 3",
		finding: `second holder`,
	},
	{
		name: "one key for all who shared a write", dir: "ablo/internal/turns",
		from: "own.IdempotencyKey = m.key", to: `own.IdempotencyKey = m.round.write.Key + ".1"`,
		finding: `lost write \(reported already applied\): Modify`,
	},
	{
		name: "a read joins a request in flight", dir: "ablo/internal/gather",
		from: "func (g *Batches[Q, A]) join(", to: joinInFlight,
		finding: `stale read .*: Get`,
	},
}

// joinInFlight gives a question the answer of an earlier one like it, for as long as that has not come.
const joinInFlight = `var flights sync.Map

func (g *Batches[Q, A]) join(ctx context.Context, route Route[Q, A], question Q) (*batch[Q, A], int) {
	key := [2]any{g, fmt.Sprint(question)}
	if stored, ok := flights.Load(key); ok {
		b, place := stored.([2]any)[0].(*batch[Q, A]), stored.([2]any)[1].(int)
		select {
		case <-b.done:
		default:
			g.mu.Lock()
			defer g.mu.Unlock()
			b.waiting++
			return b, place
		}
	}
	b, place := g.joinOpen(ctx, route, question)
	flights.Store(key, [2]any{b, place})
	return b, place
}

func (g *Batches[Q, A]) joinOpen(`

// campaignWith runs the first few episodes in a new test binary, and returns its output.
func campaignWith(t *testing.T, buildFlags ...string) []byte {
	t.Helper()
	args := slices.Concat([]string{"test", "-vet=off", "-count=1", "-v", "-run=^TestCampaign$"}, buildFlags,
		[]string{".", "-operations=150000", "-failures=1000"})
	out, _ := exec.CommandContext(t.Context(), "go", args...).CombinedOutput() // the findings tell more than the status
	if !bytes.Contains(out, []byte("operations in all")) {
		t.Fatalf("the campaign did not run to its end:\n%s", out)
	}
	return out
}

func TestMutants(t *testing.T) {
	var control []byte
	if *runMutants {
		control = campaignWith(t)
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			overlay := m.overlay(t)
			if !*runMutants {
				t.Skip("the pattern matches; pass -mutants to build and run it")
			}
			finding := regexp.MustCompile(m.finding)
			with, without := len(finding.FindAll(campaignWith(t, "-overlay", overlay), -1)), len(finding.FindAll(control, -1))
			// A fault in the client itself must not pass for the mutant's.
			if t.Logf("%q: %d findings with the mutant, %d without", m.finding, with, without); with <= 4*without {
				t.Error("the mutant was not caught")
			}
		})
	}
}

// overlay writes the mutated file, and returns the argument for go test -overlay.
func (m mutant) overlay(t *testing.T) string {
	t.Helper()
	dir, replace, matches := t.TempDir(), map[string]string{}, 0
	for _, path := range must(filepath.Glob(filepath.Join(must(filepath.Abs("../..")), m.dir, "*.go"))) {
		source := string(must(os.ReadFile(path)))
		if n := strings.Count(source, m.from); n > 0 && !strings.HasSuffix(path, "_test.go") {
			matches += n
			replace[path] = writeFile(t, dir, "mutant.go", []byte(strings.Replace(source, m.from, m.to, 1)))
		}
	}
	if matches != 1 {
		t.Fatalf("%q occurs %d times in %s, and must occur once: update the mutant", m.from, matches, m.dir)
	}
	return writeFile(t, dir, "overlay.json", must(json.Marshal(map[string]map[string]string{"Replace": replace})))
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
