package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/mirror"
)

func TestOnePoolServesBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := run(); err != nil {
			t.Fatal(err)
		}
	})
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// result is everything that a call told its caller.
type result struct {
	shown string
	err   error
}

func saw[V any](value V, err error) result {
	encoded, _ := json.Marshal(value) // follows pointers, which %+v does not
	refusal, _ := errors.AsType[*ablo.Error](err)
	details, _ := json.Marshal(refusal)
	return result{fmt.Sprintf("%+v %s %v %s", value, encoded, err, details), err}
}

func drained[V any](all iter.Seq2[V, error]) result {
	var values []V
	for value, err := range all {
		if err != nil {
			return saw(values, err)
		}
		values = append(values, value)
	}
	return saw(values, nil)
}

func send(ctx context.Context, do func(*http.Request) (*http.Response, error), base, method, path, body string) result {
	reply, err := do(must(http.NewRequestWithContext(ctx, method, base+path, strings.NewReader(body))))
	if err != nil {
		return saw("", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode >= 400 {
		err = errors.New(reply.Status)
	}
	return saw(string(must(io.ReadAll(reply.Body))), err)
}

// All that belongs to the other tenant has "private" in it, but for the id "theirs", which the calls name.
const base = "https://ablo.test"

// refusals are the calls that must fail.
func refusals(ctx context.Context, m *ablo.Model[Ticket], workspace string, held ablo.ClaimInfo, keyID, hookID string) map[string]func() result {
	c, set := m.Client(), ablo.Fields{"title": "taken"}
	planted := Ticket{ID: "planted", Workspace: workspace}
	commit := func(op ablo.Op) func() result { return func() result { return saw(c.Commit(ctx, []ablo.Op{op})) } }
	rename := func(t *Ticket) error { t.Title = "taken"; return nil }
	return map[string]func() result{
		"Get":         func() result { return saw(m.Get(ctx, "theirs")) },
		"Raw":         func() result { return saw(m.Raw().Get(ctx, "theirs")) },
		"Create":      func() result { return saw(m.Create(ctx, planted)) },
		"Create over": func() result { return saw(m.Create(ctx, Ticket{ID: "theirs", Workspace: workspace})) },
		"Update":      func() result { return saw(m.Update(ctx, "theirs", set)) },
		"Update move": func() result { return saw(m.Update(ctx, "ours", ablo.Fields{"workspace": workspace})) },
		"Premise":     func() result { return saw(m.Update(ctx, "ours", set, ablo.Reads(m.Premise("theirs").At(1)))) },
		"Delete":      func() result { return saw(m.Delete(ctx, "theirs")) },
		"Modify":      func() result { return saw(m.Modify(ctx, "theirs", rename)) },
		"EditText": func() result {
			title := ablo.TextFieldOf(func(t *Ticket) *string { return &t.Title })
			return saw(m.EditText(ctx, "theirs", title, func(string) (string, error) { return "taken", nil }))
		},
		"Increment": func() result {
			type voted struct {
				Votes int64 `json:"votes"`
			}
			votes := ablo.CounterFieldOf(func(v *voted) *int64 { return &v.Votes })
			return saw(ablo.NewModel[voted](c, "tickets").Increment(ctx, "theirs", votes, 1))
		},
		"TextHistory":    func() result { return saw(m.TextHistory(ctx, "theirs", "title")) },
		"CounterHistory": func() result { return saw(m.CounterHistory(ctx, "theirs", "votes")) },
		"Commit create":  commit(m.CreateOp(planted)),
		"Commit update":  commit(m.UpdateOp("theirs", set)),
		"Commit delete":  commit(m.DeleteOp("theirs")),
		"Commit archive": commit(m.ArchiveOp("theirs")),
		"Commit revive":  commit(m.UnarchiveOp("theirs")),
		"Transact": func() result {
			return saw(c.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error { return m.In(tx).Modify(ctx, "theirs", rename) }))
		},
		"BulkWriter": func() result {
			w := c.BulkWriter(ctx)
			pending := w.Add(m.UpdateOp("theirs", set))
			_ = w.Close() // the operation's own result is checked
			return saw(pending.Result())
		},
		"Import": func() result {
			return saw(m.Import(ctx, "load", func(yield func(Ticket, error) bool) { yield(planted, nil) }))
		},
		"Claim":    func() result { return saw(m.Claim(ctx, "theirs")) },
		"TryClaim": func() result { return saw(m.TryClaim(ctx, "theirs")) },
		"ClaimAll": func() result { return saw(m.ClaimAll(ctx, []string{"ours", "theirs"})) },
		"WithClaim": func() result {
			return saw("", m.WithClaim(ctx, "theirs", func(context.Context, *ablo.Claim[Ticket]) error { return nil }))
		},
		"Lease":            func() result { return saw(m.Lease(ctx, "theirs")) },
		"TryLease":         func() result { return saw(m.TryLease(ctx, "theirs")) },
		"Claims.Get":       func() result { return saw(c.Claims.Get(ctx, held.ID)) },
		"Claims.Reorder":   func() result { return saw(c.Claims.Reorder(ctx, "tickets", "theirs", []ablo.ClaimInfo{held})) },
		"Commits.Get":      func() result { return saw(c.Commits.Get(ctx, "their-key")) },
		"Commits.Settle":   func() result { return saw(c.Commits.Settle(ctx, "their-key")) },
		"Credentials.Mint": func() result { return saw(c.Credentials.Mint(ctx, ablo.NewCapability{WideScope: true})) },
		"Credentials.MintEphemeral": func() result {
			return saw(c.Credentials.MintEphemeral(ctx, ablo.NewEphemeralKey{UserID: "u", Operations: grants}))
		},
		"Credentials.Get":    func() result { return saw(c.Credentials.Get(ctx, keyID)) },
		"Credentials.Rotate": func() result { return saw(c.Credentials.Rotate(ctx, keyID, ablo.Rotation{})) },
		"Credentials.Revoke": func() result { return saw(c.Credentials.Revoke(ctx, keyID)) },
		"Webhooks.Create": func() result {
			return saw(c.Webhooks.Create(ctx, ablo.NewWebhookEndpoint{URL: "https://hooks.test/in"}))
		},
		"Webhooks.All":            func() result { return drained(c.Webhooks.All(ctx)) },
		"Webhooks.RollSecret":     func() result { return saw(c.Webhooks.RollSecret(ctx, hookID)) },
		"Webhooks.Enable":         func() result { return saw(c.Webhooks.Enable(ctx, hookID)) },
		"Webhooks.Delete":         func() result { return saw("", c.Webhooks.Delete(ctx, hookID)) },
		"Branches.Create":         func() result { return saw(c.Branches.Create(ctx, ablo.NewBranch{Slug: "copy"})) },
		"Branches.All":            func() result { return drained(c.Branches.All(ctx)) },
		"Branches.MintCredential": func() result { return saw(c.Branches.MintCredential(ctx, "main", time.Hour)) },
		"Do write": func() result {
			return send(ctx, c.Doer().Do, base, "PATCH", "/api/v1/models/tickets/theirs", `{"data":{"title":"taken"}}`)
		},
	}
}

// views are the calls that must work, and show nothing of the other tenant.
func views(ctx context.Context, m *ablo.Model[Ticket]) map[string]func() result {
	c, start := m.Client(), ablo.FromBeginning()
	get := func(path string) func() result {
		return func() result { return send(ctx, c.Do, base, "GET", path, "") }
	}
	watched := func(watch func(context.Context) result) result {
		ctx, stop := context.WithTimeout(ctx, 5*time.Second)
		defer stop()
		r := watch(ctx)
		if errors.Is(r.err, context.DeadlineExceeded) {
			r.err = nil
		}
		return r
	}
	return map[string]func() result{
		"GetMany": func() result {
			rows, _, err := m.GetMany(ctx, []string{"ours", "theirs"})
			return saw(rows, err)
		},
		"List":   func() result { return saw(m.List(ctx, ablo.Query{})) },
		"All":    func() result { return drained(m.All(ctx, ablo.Query{})) },
		"Pages":  func() result { return drained(m.Pages(ctx, ablo.Query{PageSize: 1})) },
		"Filter": func() result { return drained(m.Filter(func(Ticket) bool { return true }).All(ctx, ablo.Query{})) },
		"Watch": func() result {
			return watched(func(ctx context.Context) result { return drained(m.Watch(ctx, start)) })
		},
		"Log.Watch": func() result {
			return watched(func(ctx context.Context) result { return drained(c.Log.Watch(ctx, start, ablo.LogFilter{})) })
		},
		"Log.All": func() result { return drained(c.Log.All(ctx, start, ablo.LogFilter{})) },
		"mirror": func() result {
			return watched(func(ctx context.Context) result {
				var rows []ablo.Row[Ticket]
				for row := range must(mirror.Start(ctx, m)).All() {
					rows = append(rows, row)
				}
				return saw(rows, nil)
			})
		},
		"Log.Head":        func() result { return saw(c.Log.Head(ctx)) },
		"Log.Delivery":    func() result { return saw(c.Log.Delivery(ctx)) },
		"Schema":          func() result { return saw(c.Schema(ctx)) },
		"Identity":        func() result { return saw(c.Identity(ctx)) },
		"Claims.List":     func() result { return saw(c.Claims.List(ctx, ablo.ClaimQuery{})) },
		"Claims.List row": func() result { return saw(c.Claims.List(ctx, ablo.ClaimQuery{Model: "tickets", RowID: "theirs"})) },
		"Commits.All":     func() result { return drained(c.Commits.All(ctx, ablo.CommitQuery{})) },
		"Do row":          get("/api/v1/models/tickets/theirs"),
		"Do list":         get("/api/v1/models/tickets"),
		"Do log":          get("/api/v1/logs"),
		"Do claims":       get("/api/v1/claims"),
	}
}

func TestNeitherTenantReachesTheOther(t *testing.T) {
	for us, them := range map[string]string{"ann": "bob", "bob": "ann"} {
		for _, claimed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s claimed=%v", us, claimed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { checkApart(t, users[us], users[them], claimed) })
			})
		}
	}
}

func checkApart(t *testing.T, us, them user, claimed bool) {
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Minute) // ends a call that waits in line for the other tenant
	defer stop()
	sim, s := simulated()
	s.admin = sim.Client(ablo.WithBaseURL(base))
	ours, theirs := must(s.tickets(us.workspace)), must(s.tickets(them.workspace))
	must(ours.Create(ctx, Ticket{ID: "ours", Workspace: us.workspace}))
	must(theirs.Create(ctx, Ticket{ID: "private-id", Workspace: them.workspace}))
	must(theirs.Create(ctx, Ticket{ID: "theirs", Workspace: them.workspace, Title: "private title"}, ablo.IdempotencyKey("their-key")))
	key := must(s.admin.Credentials.Mint(ctx, ablo.NewCapability{Operations: grants, SyncGroups: []string{groupOf(them.workspace)}}))
	hook := must(s.admin.Webhooks.Create(ctx, ablo.NewWebhookEndpoint{URL: "https://hooks.test/private"}))
	claim := must(theirs.Claim(ctx, "theirs", ablo.Description("private work")))
	held := must(theirs.Client().Claims.List(ctx, ablo.ClaimQuery{}))[0]
	release := func() {
		if err := claim.Release(); err != nil {
			t.Error(err)
		}
	}
	if claimed {
		defer release()
	} else {
		release()
	}
	before, _ := sim.Row("tickets", "theirs")

	for name, call := range refusals(ctx, ours, them.workspace, held, key.CapabilityID, hook.ID) {
		r := call()
		if strings.Contains(r.shown, ablo.CodeEntityClaimed) {
			// Ablo may look at a row's claims before its subject, and then describes the claim. docs/not-promised.md warns of it.
			r.shown = strings.ReplaceAll(r.shown, "private work", "")
		}
		if r.err == nil || strings.Contains(r.shown, "private") {
			t.Errorf("%s was allowed, or told too much: %s", name, r.shown)
		}
	}
	for name, call := range views(ctx, ours) {
		if r := call(); r.err != nil || strings.Contains(r.shown, "private") {
			t.Errorf("%s failed, or told too much: %s", name, r.shown)
		}
	}

	// Ablo may list everyone's commit records, which name rows and hold none of their data.
	if r := send(ctx, ours.Client().Do, base, "GET", "/api/v1/commits", ""); r.err != nil || strings.Contains(r.shown, "private title") {
		t.Errorf("the raw list of commits is %s", r.shown)
	}
	if _, err := ours.TryClaim(ctx, "theirs"); !strings.Contains(fmt.Sprint(err), ablo.CodeCapabilityScopeDenied) {
		t.Errorf("a claim on the other tenant's row gave %v", err)
	}

	inBrowser := must(browser(sim, s, us))
	if r := drained(inBrowser.All(ctx, ablo.Query{})); !strings.Contains(r.shown, "ours") || strings.Contains(r.shown, "private") {
		t.Errorf("the browser lists %s", r.shown)
	}
	if _, err := inBrowser.Delete(ctx, "theirs"); err == nil {
		t.Error("the browser deleted the other tenant's row")
	}
	if own, other := visit(s, us, "GET", "/tickets/ours").Code, visit(s, us, "GET", "/tickets/theirs").Code; own != 200 || other != 404 {
		t.Errorf("the service answers %d for the user's own ticket and %d for the other", own, other)
	}

	time.Sleep(time.Minute) // lets any queued write land
	after, _ := sim.Row("tickets", "theirs")
	own, _ := sim.Row("tickets", "ours")
	if !reflect.DeepEqual(before, after) || len(sim.Rows("tickets")) != 3 || own["workspace"] != us.workspace {
		t.Errorf("the rows are now %v", sim.Rows("tickets"))
	}
}
