package main

import (
	"context"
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
	Launched bool       `json:"launched"`
}

// launchDue launches each row's campaign when it is due, until ctx ends.
func launchDue(ctx context.Context, sends *ablo.Model[Send], mail *postwind.Client) error {
	config := worker.Config{
		Query:  ablo.Query{Where: []ablo.Clause{ablo.Eq("launched", false)}},
		Fields: worker.Fields{NextTry: "dueAt"},
		TTL:    2 * time.Second,
	}
	return worker.Run(ctx, sends, config, func(ctx context.Context, claim *ablo.Claim[Send]) error {
		// A worker may die between the two writes, and the row is then handled again.
		// The key is the same on every try, so the campaign is not launched again.
		id := claim.Row().Data.ID
		_, err := mail.Campaigns.Launch(ctx, project, id, postwind.IdempotencyKey(postwind.Key("launch", id)))
		if err != nil {
			return err
		}
		_, err = claim.Update(ctx, ablo.Fields{"launched": true})
		return err
	})
}
