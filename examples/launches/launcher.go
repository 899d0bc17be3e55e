package main

import (
	"context"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/postwind"
)

const project = "acme"

// Send is a row of the model "sends". Its id is that of its campaign.
type Send struct {
	ID       string     `json:"id"`
	DueAt    *time.Time `json:"dueAt"`
	Tried    bool       `json:"tried"` // a launch may have been sent
	Launched bool       `json:"launched"`
}

// launchDue launches each row's campaign when it is due, until ctx ends.
// settle must exceed the time that Postwind can take to show a launch.
func launchDue(ctx context.Context, sends *ablo.Model[Send], mail *postwind.Client, settle time.Duration) error {
	config := worker.Config{
		Query:  ablo.Query{Where: []ablo.Clause{ablo.Eq("launched", false)}},
		Fields: worker.Fields{NextTry: "dueAt"},
		TTL:    2 * time.Second,
	}
	return worker.Run(ctx, sends, config, func(ctx context.Context, claim *ablo.Claim[Send]) error {
		// A crash, a deploy or a timeout can end this try at any point, and the row is then handled again.
		// So the row records the try before anything is sent, and the record is never taken back.
		send := claim.Row().Data
		if _, err := claim.Update(ctx, ablo.Fields{"tried": true}); err != nil {
			return err
		}
		if err := launchOnce(ctx, mail, send, settle); err != nil {
			return err
		}
		_, err := claim.Update(ctx, ablo.Fields{"launched": true})
		return err
	})
}

// launchOnce gives an earlier try the settling time to show before it sends anything.
// The key alone would not do: a 500 frees it, and that launch may still show later.
func launchOnce(ctx context.Context, mail *postwind.Client, send Send, settle time.Duration) error {
	launch := func(ctx context.Context, key string) (postwind.Campaign, error) {
		return mail.Campaigns.Launch(ctx, project, send.ID, postwind.IdempotencyKey(key), postwind.LaunchSettleTime(settle))
	}
	look := func(ctx context.Context) (postwind.Campaign, bool, error) {
		campaign, err := mail.Campaigns.Get(ctx, project, send.ID)
		switch {
		case err != nil, campaign.Status == "draft":
			return campaign, false, err
		case campaign.Status == "launched", campaign.Status == "sending", campaign.Status == "sent":
			return campaign, true, nil
		}
		return campaign, false, fmt.Errorf("the status %q does not tell whether the campaign was launched", campaign.Status)
	}
	_, err := postwind.Reconcile(ctx, launch, look,
		postwind.BusinessKey(postwind.Key("launch", send.ID)), postwind.FirstRun(!send.Tried), postwind.SettleTime(settle))
	return err
}
