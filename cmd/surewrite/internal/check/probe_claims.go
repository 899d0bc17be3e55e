package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// mint returns a client for a participant, with a key that is revoked after the probe.
func (s *session) mint(ctx context.Context, participant string, groups ...string) (*ablo.Client, error) {
	minted, err := s.client.Credentials.Mint(ctx, ablo.NewCapability{ParticipantID: participant, WideScope: true, SyncGroups: groups, TTL: 5 * time.Minute})
	if errors.Is(err, ablo.ErrInvalid) {
		return nil, untestable("needs an sk_ key")
	}
	if err != nil {
		return nil, err
	}
	s.afterwards("a key that lasts 5 minutes", func(ctx context.Context) error {
		_, err := s.client.Credentials.Revoke(ctx, minted.CapabilityID)
		return err
	})
	return s.client.With(ablo.WithAPIKey(minted.Token.Reveal()))
}

// lease is a claim taken by plain requests. The SDK's claims also exclude each
// other within the process, which would hide a server that does not.
type lease struct {
	row                  testRow
	holder               *ablo.Client
	participant, id, ttl string
	token                int64
}

// newLease prepares a lease on row for a new participant.
func (s *session) newLease(ctx context.Context, row testRow) (*lease, error) {
	l := &lease{row: row, participant: newName(), id: newName(), ttl: "300s"}
	holder, err := s.mint(ctx, l.participant)
	if err != nil {
		return nil, err
	}
	l.holder = holder
	s.afterwards("a claim that lasts 5 minutes", func(ctx context.Context) error { return s.release(ctx, l) })
	return l, nil
}

func (s *session) acquire(ctx context.Context, l *lease) error {
	req, err := api.NewAcquireModelClaimRequest(s.server, s.shape.model.Key, l.row.id, api.ClaimRequest{ClaimID: l.id, TTL: l.ttl})
	if err != nil {
		return err
	}
	var reply api.ClaimAcquire
	if err := send(ctx, l.holder.Doer(), req, &reply); err != nil {
		return err
	}
	switch {
	case reply.Status == api.ClaimStatusQueued:
		return ablo.ErrClaimed
	case reply.FenceToken != nil:
		l.token = *reply.FenceToken
	case reply.Claim != nil && reply.Claim.FenceToken != nil:
		l.token = *reply.Claim.FenceToken
	}
	return nil
}

func (s *session) release(ctx context.Context, l *lease) error {
	req, err := api.NewReleaseClaimRequest(s.server, l.id)
	if err != nil {
		return err
	}
	return send(ctx, l.holder.Doer(), req, &struct{}{})
}

// createClaimed makes a row and has a new participant claim it.
func (s *session) createClaimed(ctx context.Context) (*lease, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return nil, err
	}
	l, err := s.newLease(ctx, row)
	if err != nil {
		return nil, err
	}
	return l, s.acquire(ctx, l)
}

// writeUnder updates the lease's row, naming its claim and token.
func (s *session) writeUnder(ctx context.Context, l *lease) error {
	op := s.update(l.row, 0, 1)
	op.ClaimID, op.FenceToken = l.id, &l.token
	_, err := s.commit(ctx, l.holder, newName(), op)
	return err
}

// wantActive returns nil if as finds the lease still held.
func wantActive(ctx context.Context, as *ablo.Client, l *lease, otherwise string) error {
	state, err := as.Claims.Get(ctx, l.id)
	if errors.Is(err, ablo.ErrNotFound) || err == nil && state.Status != api.ClaimStatusActive {
		return broken("%s", otherwise)
	}
	return err
}

func (s *session) participant(ctx context.Context) (string, error) {
	name, group := newName(), "check:"+newName()
	agent, err := s.mint(ctx, name, group)
	if err != nil {
		return "", err
	}
	identity, err := agent.Identity(ctx)
	switch {
	case err != nil:
		return "", err
	case identity.ParticipantID != name:
		return "", broken("the minted key acts as another participant")
	case !slices.Contains(identity.SyncGroups, group):
		return "", broken("the minted key lacks the sync group that was asked for")
	}
	return "a minted agent has its own id and its sync group", nil
}

func (s *session) participantKey(ctx context.Context) (string, error) {
	l, err := s.createClaimed(ctx)
	if err != nil {
		return "", err
	}
	renewed, err := s.mint(ctx, l.participant)
	if err != nil {
		return "", err
	}
	return "a second key found the first one's claim", wantActive(ctx, renewed, l, "a second key did not find the first one's claim")
}

func (s *session) claimRepeat(ctx context.Context) (string, error) {
	l, err := s.createClaimed(ctx)
	if err != nil {
		return "", err
	}
	first := l.token
	if err := s.acquire(ctx, l); err != nil {
		return "", err
	}
	if l.token != first {
		return "", broken("the repeat got another fence token")
	}
	return "the repeat got the same lease", nil
}

func (s *session) claimExclusion(ctx context.Context) (string, error) {
	l, err := s.createClaimed(ctx)
	if err != nil {
		return "", err
	}
	rival, err := s.newLease(ctx, l.row)
	if err != nil {
		return "", err
	}
	if err := wantRefusal("a second claim on a held row", s.acquire(ctx, rival), ablo.ErrClaimed); err != nil {
		return "", err
	}
	_, err = s.commit(ctx, rival.holder, newName(), s.update(l.row, 0, 1))
	return "a rival's claim and write were refused", wantRefusal("a rival's write to a held row", err, ablo.ErrClaimed)
}

func (s *session) claimHeartbeat(ctx context.Context) (string, error) {
	l, err := s.createClaimed(ctx)
	if err != nil {
		return "", err
	}
	listed, err := s.heartbeatLists(ctx, l)
	if err != nil {
		return "", err
	}
	if !listed {
		return "", broken("a held lease was not listed")
	}
	if err := s.release(ctx, l); err != nil {
		return "", err
	}
	listed, err = s.heartbeatLists(ctx, l)
	if listed {
		return "", broken("a released lease was listed as held")
	}
	return "a lease was listed until its release", err
}

func (s *session) heartbeatLists(ctx context.Context, l *lease) (bool, error) {
	req, err := api.NewHeartbeatClaimsRequest(s.server, api.HeartbeatRequest{TTL: "60s"})
	if err != nil {
		return false, err
	}
	var reply api.ClaimHeartbeatBatch
	err = send(ctx, l.holder.Doer(), req, &reply)
	return slices.ContainsFunc(reply.Results, func(r api.HeartbeatResult) bool {
		return r.ClaimID == l.id && r.Status == api.HeartbeatStatusHeld
	}), err
}

func (s *session) claimWrite(ctx context.Context) (string, error) {
	l, err := s.createClaimed(ctx)
	if err != nil {
		return "", err
	}
	if err := s.writeUnder(ctx, l); err != nil {
		return "", err
	}
	return "the claim was still held after a write", wantActive(ctx, l.holder, l, "a write ended its claim")
}

func (s *session) claimLost(ctx context.Context) (string, error) {
	bystander, row, err := s.createPair(ctx)
	if err != nil {
		return "", err
	}
	l, err := s.newLease(ctx, row)
	if err != nil {
		return "", err
	}
	l.ttl = "1s"
	if err := s.acquire(ctx, l); err != nil {
		return "", err
	}
	err = poll(ctx, func() (bool, error) {
		state, err := l.holder.Claims.Get(ctx, l.id)
		if errors.Is(err, ablo.ErrNotFound) || errors.Is(err, ablo.ErrClaimLost) {
			return true, nil
		}
		return state.Status != api.ClaimStatusActive, err
	})
	if err != nil {
		return "", err
	}
	// Nobody else has claimed the row, so only the claim's id can stop the commit.
	fenced := s.update(row, 0, 1)
	fenced.ClaimID, fenced.FenceToken = l.id, &l.token
	w := s.newWrite(s.update(bystander, 0, 1), fenced)
	w.as = l.holder
	return "an expired claim on one operation stopped the whole commit", s.wantUntouched(ctx, bystander, row, func() error {
		return wantRefusal("a commit that names an expired claim", w.send(ctx), ablo.ErrClaimLost)
	})
}

func (s *session) fencing(ctx context.Context) (string, error) {
	old, err := s.createClaimed(ctx)
	if err != nil {
		return "", err
	}
	if err := s.release(ctx, old); err != nil {
		return "", err
	}
	next, err := s.newLease(ctx, old.row)
	if err != nil {
		return "", err
	}
	if err := s.acquire(ctx, next); err != nil {
		return "", err
	}
	if next.token <= old.token {
		return "", broken("a later claim did not get a higher token")
	}
	if err := s.writeUnder(ctx, next); err != nil {
		return "", err
	}
	// With the row free and no claim named, only the token can stop the late write.
	if err := s.release(ctx, next); err != nil {
		return "", err
	}
	late := s.update(old.row, 0, 2)
	late.FenceToken = &old.token
	_, err = s.commit(ctx, old.holder, newName(), late)
	if refusal, refused := errors.AsType[*ablo.Error](err); refused && refusal.Code == ablo.CodeFenceTokenStale {
		err = ablo.ErrClaimLost
	}
	return "a write with an overtaken token was refused", wantRefusal("a write with an overtaken token", err, ablo.ErrClaimLost)
}
