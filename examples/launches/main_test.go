package main

import (
	"testing"
	"testing/synctest"
	"time"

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
