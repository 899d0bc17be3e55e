package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// granted returns the result of a call that is only a test's setting-up.
func granted[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keyGets checks the code that a write under key is refused with; "" is success.
func keyGets(t *testing.T, sim *ablotest.Server, key ablo.Secret, want string) {
	t.Helper()
	_, err := counters(sim, ablo.WithAPIKey(key.Reveal())).Create(t.Context(), counter{})
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want code %q", err, want)
	}
}

func TestBranchLife(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		ctx, branches := t.Context(), sim.Client(ablo.WithAPIKey(ablotest.ManagementKey)).Branches
		sim.Inject(ablotest.Fault{LoseReply: true, Times: 1})
		branch := granted(branches.Create(ctx, ablo.NewBranch{
			Slug: "pr-1", Kind: ablo.BranchTest, Storage: ablo.StorageHosted, ExpiresAt: time.Now().Add(2 * time.Hour),
		}))
		if status := granted(branches.Status(ctx, branch.ID)); status.Ready || len(status.Blockers) != 1 {
			t.Errorf("a new branch has status %+v", status)
		}
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if _, err := branches.WaitReady(short, branch.ID); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a short wait gave %v", err)
		}
		if state := granted(branches.WaitReady(ctx, branch.ID)).State; state != ablo.BranchReady {
			t.Errorf("the wait ended at %s", state)
		}
		key := granted(branches.MintCredential(ctx, branch.ID, time.Hour)).APIKey
		child := granted(sim.Client(ablo.WithAPIKey(key.Reveal())).Credentials.Mint(ctx, ablo.NewCapability{WideScope: true}))
		keyGets(t, sim, key, "")
		granted(branches.Delete(ctx, branch.ID))
		keyGets(t, sim, key, "apikey_revoked")
		keyGets(t, sim, child.Token, "apikey_revoked")
		if _, err := branches.WaitReady(ctx, branch.ID); err == nil {
			t.Error("a deleted branch became ready")
		}
		for i := range 120 {
			granted(branches.Create(ctx, ablo.NewBranch{Slug: fmt.Sprint("pr-", i)}))
		}
		var slugs []string
		for branch, err := range branches.All(ctx) {
			slugs = append(slugs, granted(branch, err).Slug)
		}
		if len(slugs) != 121 || slugs[120] != "pr-119" {
			t.Errorf("listed %q", slugs)
		}
	}, ablotest.WithSlowProvisioning(time.Minute))
}

func TestRotationRevocationAndEphemeralGrants(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		ctx, keys := t.Context(), sim.Client().Credentials
		old := granted(keys.Mint(ctx, ablo.NewCapability{Operations: []string{"counters.create"}}))
		next := granted(keys.Rotate(ctx, old.CapabilityID, ablo.Rotation{Grace: time.Minute}))
		keyGets(t, sim, old.Token, "")
		time.Sleep(time.Minute)
		keyGets(t, sim, old.Token, "_expired")
		keyGets(t, sim, next.Token, "")
		granted(keys.Revoke(ctx, next.CapabilityID))
		keyGets(t, sim, next.Token, "apikey_revoked")

		user := granted(keys.MintEphemeral(ctx, ablo.NewEphemeralKey{UserID: "u", EveryModel: []string{"create"}}))
		keyGets(t, sim, user.Token, "")
		granted(keys.Revoke(ctx, user.ID))
		keyGets(t, sim, user.Token, "apikey_revoked")
		keyGets(t, sim, granted(keys.MintEphemeral(ctx, ablo.NewEphemeralKey{UserID: "u", ControlPlaneOnly: true})).Token, "capability_scope_denied")
		if text := fmt.Sprintf("%+v %#v", next, user); strings.Contains(text, "rk_") || strings.Contains(text, "ek_") {
			t.Errorf("a key was printed: %s", text)
		}
	})
}

// minuteKeys is a source whose every key lasts a minute. With no participant, each is another one's.
func minuteKeys(sim *ablotest.Server, participant string, calls *atomic.Int32, claimed time.Duration) ablo.Option {
	return ablo.WithCredentialSource(func(ctx context.Context) (string, time.Time, error) {
		calls.Add(1)
		minted, err := sim.Client().Credentials.Mint(ctx, ablo.NewCapability{ParticipantID: participant, WideScope: true, TTL: time.Minute})
		return minted.Token.Reveal(), time.Now().Add(claimed), err
	})
}

func TestSourceRenewsOnceForAllGoroutines(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		var calls atomic.Int32
		model := counters(sim, minuteKeys(sim, "w", &calls, time.Hour))
		for want := range int32(2) {
			var group sync.WaitGroup
			for range 20 {
				group.Go(func() { granted(model.Create(t.Context(), counter{})) })
			}
			if group.Wait(); calls.Load() != want+1 {
				t.Errorf("the source was asked %d times, want %d", calls.Load(), want+1)
			}
			time.Sleep(2 * time.Minute)
		}
	})
}

func TestWriteInDoubtStaysWithItsParticipant(t *testing.T) {
	for name, c := range map[string]struct {
		participant     string
		wait            time.Duration
		resume, settles bool
	}{
		"resent under a new key":     {"w", 2 * time.Minute, false, true},
		"resumed under a new key":    {"w", 2 * time.Minute, true, true},
		"resent under a stranger's":  {"", 2 * time.Minute, false, false},
		"resumed under a stranger's": {"", 2 * time.Minute, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				sim.Seed("counters", counter{ID: "c"})
				retry := ablo.RetryPolicy{MinWait: c.wait, MaxWait: c.wait}
				if c.resume {
					retry.MaxAttempts = 1
				}
				model := counters(sim, minuteKeys(sim, c.participant, new(atomic.Int32), 10*time.Second), ablo.WithRetry(retry))
				sim.Inject(ablotest.Fault{Route: "PATCH /api/v1/models/", LoseReply: true, Times: 1})
				_, err := model.Update(t.Context(), "c", ablo.Fields{"count": 1}, ablo.IdempotencyKey("k"))
				if c.resume {
					unknown, _ := errors.AsType[*ablo.UnknownOutcomeError](err)
					time.Sleep(c.wait)
					_, err = model.Update(t.Context(), "c", ablo.Fields{"count": 1}, ablo.Resume(unknown))
				}
				unknown, _ := errors.AsType[*ablo.UnknownOutcomeError](err)
				if sim.Applied("k") != 1 || c.settles != (err == nil) || !c.settles && (unknown == nil || !unknown.CanResume()) {
					t.Errorf("applied %d times, with error %v", sim.Applied("k"), err)
				}
				granted(model.Get(t.Context(), "c"))
			})
		})
	}
}
