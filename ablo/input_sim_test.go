package ablo_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func errOfThree[A, B any](_ A, _ B, err error) error { return err }

func firstErrIn[V any](seq iter.Seq2[V, error]) error {
	for _, err := range seq {
		return err
	}
	return nil
}

func TestEveryCallRefusesBadInputBeforeSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		sim := ablotest.New()
		sim.Seed("counters", counter{ID: "a"})
		client := sim.Client()
		rows := ablo.NewModel[counter](client, "counters")
		view := rows.Filter(func(counter) bool { return true })
		claim, err := rows.Claim(ctx, "a", ablo.NoHeartbeat())
		if err != nil {
			t.Fatal(err)
		}
		defer claim.Release()

		badOption, badQuery, badFields := ablo.RequestID("two\nlines"), ablo.Query{Limit: -1}, ablo.Fields{"count": func() {}}
		noRows := func(func(counter, error) bool) {}
		idle := func(context.Context, *ablo.Claim[counter]) error { return nil }
		inTx := func(work func(ablo.TxModel[counter]) error) error {
			return errOnly(client.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return work(rows.In(tx)) }))
		}
		sent := sim.RequestCount()
		refused := func(call string, err error) {
			t.Helper()
			if !errors.Is(err, ablo.ErrInvalid) {
				t.Errorf("%s: got error %v, want ErrInvalid", call, err)
			}
			if sim.RequestCount() != sent {
				t.Errorf("%s sent a request", call)
			}
			sent = sim.RequestCount()
		}

		refused("NewClient", errOnly(ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL("::"))))
		refused("NewModel", errOnly(ablo.NewModel[counter](client, "").Get(ctx, "a")))
		refused("Client.With", errOnly(client.With(ablo.WithBaseURL("::"))))
		refused("Client.Commit", errOnly(client.Commit(ctx, []ablo.Op{{}})))
		refused("Client.Schema", errOnly(client.Schema(ctx, badOption)))
		refused("Client.Transact", errOnly(client.Transact(ctx, func(context.Context, *ablo.Tx) error { return nil }, ablo.ReadAt(1))))

		refused("Model.Get", errOnly(rows.Get(ctx, "")))
		refused("Model.GetMany", errOfThree(rows.GetMany(ctx, []string{""})))
		refused("Model.List", errOnly(rows.List(ctx, badQuery)))
		refused("Model.All", firstErrIn(rows.All(ctx, badQuery)))
		refused("Model.Pages", firstErrIn(rows.Pages(ctx, badQuery)))
		refused("Model.Create", errOnly(rows.Create(ctx, counter{ID: "\xff"})))
		refused("Model.Update", errOnly(rows.Update(ctx, "a", badFields)))
		refused("Model.Delete", errOnly(rows.Delete(ctx, "")))
		refused("Model.Modify", errOnly(rows.Modify(ctx, "", increment)))
		refused("Model.Import", errOnly(rows.Import(ctx, "", noRows)))
		refused("Model.CounterHistory", errOnly(rows.CounterHistory(ctx, "", "count")))
		refused("Model.TextHistory", errOnly(rows.TextHistory(ctx, "a", "")))
		refused("Model.Watch", firstErrIn(rows.Watch(ctx, ablo.AfterPosition(-1))))
		refused("Model.Claim", errOnly(rows.Claim(ctx, "")))
		refused("Model.TryClaim", errOnly(rows.TryClaim(ctx, "b", ablo.TTL(-time.Second))))
		refused("Model.ClaimAll", errOnly(rows.ClaimAll(ctx, []string{""})))
		refused("Model.WithClaim", rows.WithClaim(ctx, "", idle))
		refused("View.List", errOnly(view.List(ctx, badQuery)))
		refused("View.All", firstErrIn(view.All(ctx, badQuery)))
		refused("View.Pages", firstErrIn(view.Pages(ctx, badQuery)))

		refused("TxModel.Get", inTx(func(m ablo.TxModel[counter]) error { return errOnly(m.Get(ctx, "")) }))
		refused("TxModel.Create", inTx(func(m ablo.TxModel[counter]) error { return errOnly(m.Create(counter{ID: "\xff"})) }))
		refused("TxModel.Update", inTx(func(m ablo.TxModel[counter]) error { return m.Update("a", badFields) }))
		refused("TxModel.Modify", inTx(func(m ablo.TxModel[counter]) error { return m.Modify(ctx, "", increment) }))
		refused("TxModel.Delete", inTx(func(m ablo.TxModel[counter]) error { return m.Delete("") }))

		refused("Claim.Update", errOnly(claim.Update(ctx, badFields)))
		refused("Claim.Modify", errOnly(claim.Modify(ctx, increment, badOption)))
		refused("Claim.Delete", errOnly(claim.Delete(ctx, badOption)))
		refused("Claim.Commit", errOnly(claim.Commit(ctx, []ablo.Op{{}})))
		refused("Claim.Refresh", errOnly(claim.Refresh(ctx, badOption)))
		refused("Claim.Progress", claim.Progress(ctx, badFields))
		refused("Claims.Get", errOnly(client.Claims.Get(ctx, "")))
		refused("Claims.List", errOnly(client.Claims.List(ctx, ablo.ClaimQuery{ActorKind: "robot"})))
		refused("Claims.Reorder", errOnly(client.Claims.Reorder(ctx, "counters", "", nil)))

		refused("Commits.Get", errOnly(client.Commits.Get(ctx, "")))
		// Settle's error describes the earlier write, about which a bad key says nothing.
		if _, err := client.Commits.Settle(ctx, ""); !errors.Is(err, ablo.ErrOutcomeUnknown) {
			t.Errorf("Commits.Settle: got error %v, want ErrOutcomeUnknown", err)
		}
		refused("Commits.All", firstErrIn(client.Commits.All(ctx, ablo.CommitQuery{Status: "sideways"})))
		refused("Log.All", firstErrIn(client.Log.All(ctx, ablo.AfterPosition(-1), ablo.LogFilter{})))
		refused("Log.Watch", firstErrIn(client.Log.Watch(ctx, ablo.FromBeginning(), ablo.LogFilter{Op: "sideways"})))
		refused("Log.Head", errOnly(client.Log.Head(ctx, badOption)))
		refused("Log.Delivery", errOnly(client.Log.Delivery(ctx, badOption)))

		refused("Branches.Create", errOnly(client.Branches.Create(ctx, ablo.NewBranch{Slug: "Not/A/Slug"})))
		refused("Branches.Get", errOnly(client.Branches.Get(ctx, "")))
		refused("Branches.All", firstErrIn(client.Branches.All(ctx, badOption)))
		refused("Branches.Status", errOnly(client.Branches.Status(ctx, "")))
		refused("Branches.WaitReady", errOnly(client.Branches.WaitReady(ctx, "")))
		refused("Branches.Delete", errOnly(client.Branches.Delete(ctx, "")))
		refused("Branches.MintCredential", errOnly(client.Branches.MintCredential(ctx, "b", -time.Hour)))
		refused("Credentials.Mint", errOnly(client.Credentials.Mint(ctx, ablo.NewCapability{})))
		refused("Credentials.MintEphemeral", errOnly(client.Credentials.MintEphemeral(ctx, ablo.NewEphemeralKey{})))
		refused("Credentials.Get", errOnly(client.Credentials.Get(ctx, "")))
		refused("Credentials.Rotate", errOnly(client.Credentials.Rotate(ctx, "c", ablo.Rotation{Grace: -time.Hour})))
		refused("Credentials.Revoke", errOnly(client.Credentials.Revoke(ctx, "")))
		refused("Webhooks.Create", errOnly(client.Webhooks.Create(ctx, ablo.NewWebhookEndpoint{})))
		refused("Webhooks.All", firstErrIn(client.Webhooks.All(ctx, badOption)))
		refused("Webhooks.Enable", errOnly(client.Webhooks.Enable(ctx, "")))
		refused("Webhooks.RollSecret", errOnly(client.Webhooks.RollSecret(ctx, "")))
		refused("Webhooks.Delete", client.Webhooks.Delete(ctx, ""))
	})
}
