package turns

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

func TestTurnPassesOverACallWithTooLittleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all Queues
		hurried, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
		defer cancel()
		var calls []*Waiter
		for _, ctx := range []context.Context{t.Context(), hurried, t.Context(), t.Context()} {
			calls = append(calls, all.Join(ctx, rowid.Of("tasks", "a"), pipeline.Settings{}, false))
		}
		_, _ = calls[0].Wait(t.Context())
		time.Sleep(100 * time.Millisecond)
		if calls[0].Leave(); calls[2].queue.holder != calls[2] {
			t.Error("the first call that has time did not get the turn")
		}
	})
}

func TestRoundSendsItsEditsAsOneWrite(t *testing.T) {
	var all Queues
	join := func() *Waiter { return all.Join(t.Context(), rowid.Of("tasks", "a"), pipeline.Settings{}, true) }
	leader, follower := join(), join()
	_, _ = leader.Wait(t.Context())
	var sent Write
	leader.Lead(Row{Data: []byte(`{"a":0,"b":0}`), Stamp: 7}, Edit{Patch: []byte(`{"a":1}`)}, func(_ context.Context, w Write) (int64, Fate, error) {
		sent = w
		return 9, Final, nil
	})
	signal, _ := follower.Wait(t.Context())
	follower.Contribute(Edit{Patch: []byte(`{"b":2}`)})
	first, second := leader.Await(t.Context()), follower.Await(t.Context())
	if string(signal.Invitation.Data) != `{"a":1,"b":0}` || string(sent.Patch) != `{"b":2,"a":1}` || sent.ReadAt != 7 || first.Position != 0 || second.Position != 9 {
		t.Errorf("the follower saw %s, %s was sent at %d, and the verdicts are %+v and %+v", signal.Invitation.Data, sent.Patch, sent.ReadAt, first, second)
	}
}
