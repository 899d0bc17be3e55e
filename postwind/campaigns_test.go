package postwind_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

var (
	lostLaunchReply = postwindtest.Fault{Route: "POST", LoseReply: true, Times: 1}
	failsAfterwards = postwindtest.Fault{Route: "POST", Status: 500, Code: "internal_error", AfterEffect: true, Times: 1}
)

// launchers are the ways to launch campaign c of project p.
var launchers = map[string]func(context.Context, *postwind.Client, ...postwind.WriteOption) error{
	"Launch": func(ctx context.Context, client *postwind.Client, opts ...postwind.WriteOption) error {
		_, err := client.Campaigns.Launch(ctx, "p", "c", opts...)
		return err
	},
	"Call": func(ctx context.Context, client *postwind.Client, opts ...postwind.WriteOption) error {
		return client.Call(ctx, "POST", "projects/p/campaigns/c/launch", nil, new(postwind.Campaign), opts...)
	},
	"Do": func(ctx context.Context, client *postwind.Client, opts ...postwind.WriteOption) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, origin+"/api/v1/projects/p/campaigns/c/launch", nil)
		resp, err := client.Doer(opts...).Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	},
}

func TestLaunchNeverRunsTwice(t *testing.T) {
	timeout := postwindtest.Fault{Route: "POST", Status: 504, Code: "storage_timeout", Times: 1}
	late := timeout
	late.LateEffect = 29 * time.Second
	for name, c := range map[string]struct {
		faults    faults
		writeTime time.Duration
		want      string
		launches  int
	}{
		"lost 500":          {faults{lostLaunchReply, failsAfterwards}, 0, "applied", 1},
		"500 after effect":  {faults{failsAfterwards}, 0, "applied", 1},
		"500 before effect": {faults{{Route: "POST", Status: 500, Code: "internal_error", Times: 1}}, 0, "applied", 1},
		"500 persists":      {faults{{Route: "POST", Status: 500, Code: "internal_error"}}, 0, "resume", 0},
		"lost request":      {faults{{Route: "POST", LoseRequest: true, Times: 2}}, 0, "applied", 1},
		"504":               {faults{timeout}, 0, "applied", 1},
		"504, late effect":  {faults{late}, 0, "applied", 1},
		"lost 504":          {faults{lostLaunchReply, timeout}, 0, "applied", 1},
		"in flight, 500":    {faults{failsAfterwards}, 45 * time.Second, "applied", 1},
		"look 404s":         {faults{lostLaunchReply, failsAfterwards, {Route: "GET", Status: 404, Code: "not_found"}}, 0, "resume", 1},
		"look refused":      {faults{lostLaunchReply, failsAfterwards, {Route: "GET", Status: 403}}, 0, "resume", 1},
		"unknown status":    {faults{lostLaunchReply, failsAfterwards, {Route: "GET", Status: 200, Body: `{"status":"paused"}`}}, 0, "resume", 1},
		"only the look 404": {faults{{Route: "GET", Status: 404}}, 0, "applied", 1},
		"only a slow look":  {faults{{Route: "GET", Delay: time.Hour}}, 0, "refused", 0},
	} {
		for way, launch := range launchers {
			t.Run(name+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					sim := postwindtest.New(postwindtest.WithSlowWrites(c.writeTime))
					sim.Inject(c.faults...)
					var resp postwind.Response
					err := launch(t.Context(), sim.Client(), postwind.IdempotencyKey("job"), postwind.Capture(&resp))
					time.Sleep(time.Minute) // late writes land
					if outcome(err) != c.want || sim.Launches("p", "c") != c.launches || resp.MayBeDuplicate || errors.Is(err, postwind.ErrNotFound) {
						t.Errorf("got %v, %+v and %d launches", err, resp, sim.Launches("p", "c"))
					}
				})
			})
		}
	}
}

func TestLaunchGoesOnInALaterCall(t *testing.T) {
	for way, launch := range launchers {
		for _, writeTime := range []time.Duration{0, 10 * time.Second} {
			for _, resumed := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					sim := postwindtest.New(postwindtest.WithSlowWrites(writeTime))
					sim.Inject(failsAfterwards, postwindtest.Fault{Route: "GET", Status: 403, Times: 1}, postwindtest.Fault{Route: "GET", Delay: time.Hour, Times: 1})
					dying, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					again := postwind.IdempotencyKey("job")
					unknown, ok := errors.AsType[*postwind.UnknownOutcomeError](launch(dying, sim.Client(), again))
					if resumed {
						again = postwind.Resume(unknown)
					}
					err := launch(t.Context(), sim.Client(), again)
					time.Sleep(time.Minute)
					if got := sim.Launches("p", "c"); !ok || got != 1 || err != nil {
						t.Errorf("%s, write time %v, resumed %t: %v, then %v and %d launches", way, writeTime, resumed, unknown, err, got)
					}
				})
			}
		}
	}
}

func TestLaunchInsideReconcileRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := postwindtest.New()
		sim.Inject(lostLaunchReply, failsAfterwards)
		client := sim.Client()
		_, err := postwind.Reconcile(t.Context(),
			func(ctx context.Context, key string) (postwind.Campaign, error) {
				return client.Campaigns.Launch(ctx, "p", "c", postwind.IdempotencyKey(key))
			},
			func(ctx context.Context) (postwind.Campaign, bool, error) {
				campaign, err := client.Campaigns.Get(ctx, "p", "c")
				return campaign, campaign.Status != "draft", err
			})
		if err != nil || sim.Launches("p", "c") != 1 {
			t.Errorf("got %v and %d launches", err, sim.Launches("p", "c"))
		}
	})
}

func TestCampaignsGet(t *testing.T) {
	client, sent := scripted(t, says(200, `{"id":"c","status":"paused"}`), says(200, `{}`))
	campaign, err := client.Campaigns.Get(t.Context(), "p", "c/1")
	if err != nil || campaign.Status != "paused" || (*sent)[0].line != "GET /api/v1/projects/p/campaigns/c%2F1" {
		t.Errorf("got %v, %v, sent %v", campaign, err, *sent)
	}
	if _, err = client.Campaigns.Get(t.Context(), "p", "c"); err == nil {
		t.Error("{} passed for a campaign")
	}
}

func TestListsAllNeverPassesAPartForTheWhole(t *testing.T) {
	const data = `{"data":[{"id":"l1"}]`
	for body, want := range map[string]string{
		`{"data":[]}`:                    "",
		data + `,"next_cursor":null}`:    "l1",
		data + `,"has_more":true}`:       "l1 error",
		data + `,"meta":{"total":2}}`:    "l1 error",
		data + `,"next_cursor":"after"}`: "l1 error",
		`{"items":[{"id":"l1"}]}`:        "error",
	} {
		client, _ := scripted(t, says(200, body))
		var got []string
		for list, err := range client.Lists.All(t.Context(), "p") {
			if err != nil {
				list.ID = "error"
			}
			got = append(got, list.ID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

func TestARedeliveryGetsPastAStuckKey(t *testing.T) {
	for way, launch := range launchers {
		for name, c := range map[string]struct {
			stuckKeys  int
			lateEffect time.Duration
			timeout    time.Duration
		}{
			"no effect":      {1, 0, 40 * time.Second},
			"late effect":    {1, 29 * time.Second, 40 * time.Second},
			"two stuck keys": {2, 0, 5 * time.Minute},
		} {
			t.Run(name+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					sim := postwindtest.New()
					sim.Inject(postwindtest.Fault{Route: "POST", Status: 504, Code: "storage_timeout", LateEffect: c.lateEffect, Times: c.stuckKeys})
					deliver := func(timeout time.Duration) error {
						ctx, cancel := context.WithTimeout(t.Context(), timeout)
						defer cancel()
						return launch(ctx, sim.Client(), postwind.IdempotencyKey("job"))
					}
					first := deliver(time.Second + time.Duration(c.stuckKeys-1)*30*time.Second)
					later := errors.Join(deliver(c.timeout), deliver(c.timeout))
					time.Sleep(time.Minute)
					if outcome(first) != "resume" || later != nil || sim.Launches("p", "c") != 1 {
						t.Errorf("got %v, then %v and %d launches", first, later, sim.Launches("p", "c"))
					}
				})
			})
		}
	}
}

// The third delivery finds the key busy twice, each time with another's launch that is merely slow.
func TestOverlappingDeliveriesLaunchOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := postwindtest.New(postwindtest.WithSlowWrites(10 * time.Second))
		sim.Inject(postwindtest.Fault{Route: "POST", Status: 500, Code: "internal_error", Times: 1})
		errs := make(chan error, 3)
		for range 3 {
			go func() { errs <- launchers["Launch"](t.Context(), sim.Client(), postwind.IdempotencyKey("job")) }()
			time.Sleep(time.Second)
		}
		err := errors.Join(<-errs, <-errs, <-errs)
		time.Sleep(time.Minute)
		if err != nil || sim.Launches("p", "c") != 1 {
			t.Errorf("got %v and %d launches", err, sim.Launches("p", "c"))
		}
	})
}

func TestARedeliveryThatCannotLookSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := postwindtest.New()
		sim.Inject(failsAfterwards)
		_ = launchers["Launch"](t.Context(), sim.Client(), postwind.IdempotencyKey("job"))
		sim.Inject(postwindtest.Fault{Route: "GET", Status: 503})
		err := launchers["Launch"](t.Context(), sim.Client(), postwind.IdempotencyKey("job"))
		if postwind.OutcomeOf(err) != postwind.NotApplied || sim.Launches("p", "c") != 1 {
			t.Errorf("got %v and %d launches", err, sim.Launches("p", "c"))
		}
	})
}
