package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func TestEachDueCampaignIsLaunchedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, mail := ablotest.New(ablotest.WithConnectedDatabase(time.Second)), postwindtest.New()
		if err := run(t.Context(), store, mail); err != nil {
			t.Fatal(err)
		}
		for n := range dueCount {
			if got := mail.Launches(project, campaign(n)); got != 1 {
				t.Errorf("%s was launched %d times, want 1", campaign(n), got)
			}
		}
		if got := mail.Launches(project, "tomorrow"); got != 0 {
			t.Errorf("the campaign that is not due was launched %d times", got)
		}
	})
}

// The first worker is stopped at once, so its try is cut short when the pool's grace time ends.
func TestADeployInTheMiddleOfALaunch(t *testing.T) {
	const settle = 2 * time.Minute
	for name, fault := range map[string]postwindtest.Fault{
		"500 that shows late": {Status: 500, Code: "internal_error", LateEffect: 100 * time.Second},
		"500 with no effect":  {Status: 500, Code: "internal_error"},
		"504 that shows late": {Status: 504, Code: "storage_timeout", LateEffect: 100 * time.Second},
		"504 with no effect":  {Status: 504, Code: "storage_timeout"},
		"request times out":   {Delay: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, mail := ablotest.New(ablotest.WithConnectedDatabase(200*time.Millisecond)), postwindtest.New()
				store.Seed("sends", Send{ID: "c", DueAt: new(time.Now())})
				fault.Route, fault.Times = "POST", 1
				mail.Inject(fault)
				for _, life := range []time.Duration{5 * time.Second, 10 * time.Minute} {
					ctx, stop := context.WithTimeout(t.Context(), life)
					err := launchDue(ctx, ablo.NewModel[Send](store.Client(), "sends"), mail.Client(), settle)
					stop()
					if err != nil {
						t.Fatal(err)
					}
				}
				if row, _ := store.Row("sends", "c"); mail.Launches(project, "c") != 1 || row["launched"] != true {
					t.Errorf("got %d launches and the row %v", mail.Launches(project, "c"), row)
				}
			})
		})
	}
}
