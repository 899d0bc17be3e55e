package postwind_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

type faults = []postwindtest.Fault

func createList(client *postwind.Client, project string, opts ...postwind.WriteOption) func(context.Context, string) (postwind.List, error) {
	return func(ctx context.Context, key string) (postwind.List, error) {
		return client.Lists.Create(ctx, project, postwind.NewList{Name: "News"}, append(opts, postwind.IdempotencyKey(key))...)
	}
}

func findList(client *postwind.Client, project string) func(context.Context) (postwind.List, bool, error) {
	return func(ctx context.Context) (postwind.List, bool, error) {
		for list, err := range client.Lists.All(ctx, project) {
			return list, err == nil, err
		}
		return postwind.List{}, false, nil
	}
}

func TestReconcile(t *testing.T) {
	for name, c := range map[string]struct {
		faults       faults
		want         string
		lists, posts int
	}{
		"lost request":     {faults{{Route: "POST", LoseRequest: true, Times: 1}}, "applied", 1, 2},
		"lost reply":       {faults{{Route: "POST", LoseReply: true}}, "applied", 1, 1},
		"500 after effect": {faults{{Route: "POST", Status: 500, Code: "internal_error", AfterEffect: true}}, "applied", 1, 1},
		"stuck key":        {faults{{Route: "POST", Status: 504, Code: "storage_timeout", Times: 1}}, "applied", 1, 2},
		"late write":       {faults{{Route: "POST", Status: 504, Code: "storage_timeout", LateEffect: 29 * time.Second}}, "applied", 1, 1},
		"bounded":          {faults{{Route: "POST", Status: 504, Code: "storage_timeout"}}, "look", 0, 5},
		"failed look":      {faults{{Route: "POST", LoseReply: true}, {Route: "GET", Status: 429}}, "look", 1, 1},
		"refused":          {faults{{Route: "POST", Status: 422, Code: "validation_failed"}}, "refused", 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := postwindtest.New()
				sim.Inject(c.faults...)
				client, posts := sim.Client(), 0
				_, err := postwind.Reconcile(t.Context(), func(ctx context.Context, key string) (postwind.List, error) {
					posts++
					return createList(client, "p", postwind.NoResend())(ctx, key)
				}, findList(client, "p"))
				time.Sleep(time.Minute) // late writes land
				if outcome(err) != c.want || len(sim.Lists("p")) != c.lists || posts != c.posts {
					t.Errorf("got %v and %v after %d acts", err, sim.Lists("p"), posts)
				}
			})
		})
	}
}

func TestReconcileAcrossARestart(t *testing.T) {
	for _, late := range []time.Duration{0, 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			sim := postwindtest.New()
			sim.Inject(postwindtest.Fault{Route: "POST", Status: 504, Code: "storage_timeout", LateEffect: late, Times: 1})
			client := sim.Client()
			act, look := createList(client, "p", postwind.NoResend()), findList(client, "p")
			dying, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, first := postwind.Reconcile(dying, act, look, postwind.BusinessKey("job"), postwind.FirstRun(true))
			_, second := postwind.Reconcile(t.Context(), act, look, postwind.BusinessKey("job"))
			time.Sleep(25 * time.Hour) // the key expires
			_, third := postwind.Reconcile(t.Context(), act, look, postwind.BusinessKey("job"))
			if outcome(first) != "look" || second != nil || third != nil || len(sim.Lists("p")) != 1 {
				t.Errorf("late by %v: got %v, %v, %v and %v", late, first, second, third, sim.Lists("p"))
			}
		})
	}
}

func TestLostSecretIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := postwindtest.New(postwindtest.WithKeys())
		sim.Inject(postwindtest.Fault{Route: "POST", LoseReply: true, Times: 1}, postwindtest.Fault{Route: "DELETE", LoseReply: true, Times: 1})
		key, err := sim.Client().APIKeys.Create(t.Context(), "p", postwind.NewAPIKey{Name: "ci"})
		issued := sim.APIKeys("p")
		if err != nil || len(issued) != 2 || !issued[0].Revoked || issued[1].Revoked || issued[1].ID != key.ID {
			t.Fatalf("got %v, %v", err, issued)
		}
		if _, err = sim.Client(postwind.WithAPIKey(key.Key.Reveal())).Domains.Verify(t.Context(), "p", "d"); err != nil {
			t.Error(err)
		}
	})
}

func TestRefusedReplacementOfASecretThatMayHaveATwinIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := postwindtest.New()
		sim.Inject(postwindtest.Fault{Route: "POST", LoseReply: true, Times: 2}, postwindtest.Fault{Route: "DELETE", Delay: time.Second})
		time.AfterFunc(900*time.Millisecond, func() { sim.Inject(postwindtest.Fault{Route: "POST", Status: 403}) })
		if _, err := sim.Client().APIKeys.Create(t.Context(), "p", postwind.NewAPIKey{Name: "ci"}); postwind.OutcomeOf(err) != postwind.Unknown {
			t.Errorf("got %v", err)
		}
	})
}

func TestLostSecretThatCannotBeRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := postwindtest.New()
		sim.Inject(postwindtest.Fault{Route: "POST", LoseReply: true, Times: 1}, postwindtest.Fault{Route: "DELETE", Status: 403})
		_, err := sim.Client().APIKeys.Create(t.Context(), "p", postwind.NewAPIKey{Name: "ci"})
		issued := sim.APIKeys("p")
		if lost, ok := errors.AsType[*postwind.LostSecretError](err); !ok || lost.Err == nil || len(issued) != 1 || lost.ID != issued[0].ID {
			t.Errorf("got %v, %v", err, issued)
		}
	})
}

// underMixedFaults runs write 10,000 times, each in a project of its own, and returns how many lists each made.
func underMixedFaults(t *testing.T, write func(client *postwind.Client, project string)) map[string]int {
	t.Helper()
	sim := postwindtest.New(postwindtest.WithSeed(4))
	for _, fault := range (faults{
		{LoseRequest: true}, {LoseReply: true}, {Status: 429}, {Status: 503}, {Status: 502, AfterEffect: true},
		{Status: 500, Code: "internal_error"}, {Status: 500, Code: "internal_error", AfterEffect: true},
		{Status: 504, Code: "storage_timeout"}, {Status: 504, Code: "storage_timeout", AfterEffect: true},
		{Status: 504, Code: "storage_timeout", LateEffect: 900 * time.Millisecond},
	}) {
		fault.Route, fault.Chance = "POST", 0.04
		sim.Inject(fault)
	}
	client, lists := sim.Client(), map[string]int{}
	for i := range 10_000 {
		project := strconv.Itoa(i)
		write(client, project)
		time.Sleep(time.Second) // late writes land
		lists[project] = len(sim.Lists(project))
	}
	return lists
}

func TestNoDuplicateUnderReconcileWithNoResend(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		errs, unknown := map[string]error{}, 0
		for project, lists := range underMixedFaults(t, func(client *postwind.Client, project string) {
			_, errs[project] = postwind.Reconcile(t.Context(),
				createList(client, project, postwind.NoResend()), findList(client, project), postwind.SettleTime(time.Second))
		}) {
			if err := errs[project]; errors.Is(err, postwind.ErrOutcomeUnknown) && lists == 0 {
				unknown++
			} else if err != nil || lists != 1 {
				t.Fatalf("write %s made %d lists: %v", project, lists, err)
			}
		}
		if t.Logf("%d stayed unknown", unknown); unknown > 100 {
			t.Error("too few were settled")
		}
	})
}

func TestEveryDuplicateIsFlaggedByDefault(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		errs, flagged, tally := map[string]error{}, map[string]bool{}, map[string]int{}
		for project, lists := range underMixedFaults(t, func(client *postwind.Client, project string) {
			var resp postwind.Response
			_, errs[project] = createList(client, project, postwind.Capture(&resp))(t.Context(), project)
			flagged[project] = resp.MayBeDuplicate
		}) {
			err := errs[project]
			if lists > 1 && !flagged[project] || lists > 1 && err == nil ||
				!errors.Is(err, postwind.ErrOutcomeUnknown) && (postwind.OutcomeOf(err) == postwind.Applied) != (lists > 0) {
				t.Fatalf("write %s made %d lists: flagged %v, %v", project, lists, flagged[project], err)
			}
			tally[outcome(err)]++
			if flagged[project] {
				tally["flagged"]++
			}
			if lists > 1 {
				tally["duplicated"]++
			}
		}
		if t.Log(tally); tally["duplicated"] == 0 {
			t.Error("the faults never reached the gap")
		}
	})
}
