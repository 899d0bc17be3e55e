package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	defaultTTL = time.Minute
	// minTTL leaves time for a heartbeat to make its round trip.
	minTTL = 100 * time.Millisecond
	maxTTL = math.MaxInt32 * time.Millisecond
)

// ClaimOption adjusts a claim.
type ClaimOption func(*claimOptions) error

type claimOptions struct{ lease.Request }

// claimRequest collects the options of a claim on a row of the model.
func (m *anyModel) claimRequest(opts []ClaimOption) (lease.Request, error) {
	request := lease.Request{
		Client: m.client.minter, Exclusive: m.client.settings.exclusiveKey, Model: m.name,
		TTL: defaultTTL, WaitWhile: context.Background(), MaxLine: math.MaxInt,
	}
	request.ReadRow = func(ctx context.Context, pipe *pipeline.Pipeline, id string) *api.ClaimSnapshot {
		row, _ := read.Reader{Pipe: pipe, Options: pipeline.Options{Prompt: true}}.Row(ctx, m.name, id) // the claim reads it again if this fails
		return &api.ClaimSnapshot{Data: row.Data, ReadAt: row.Stamp}
	}
	o := claimOptions{request}
	if err := pipeline.Apply(&o, opts); err != nil {
		return request, refusal.Invalid(err)
	}
	return o.Request, nil
}

// TTL sets how long the lease outlives its last heartbeat, and so how long a
// crashed holder blocks the row. The default is a minute. It does not bound the work.
//
// The client gives a lease up when nine tenths of it have passed without a renewal. That is too late if
// the server's clock runs over a tenth faster, or if it caps the TTL at less than 2 seconds below d,
// which its Date header is too coarse to show. The holder then learns of the loss at its next heartbeat
// or write.
//
// Nested claims, and all claims under [WithExclusiveKey], share a heartbeat. If more than four of them
// have twice the shortest TTL or more, they are renewed by that shortest TTL, and survive only as short
// an outage.
func TTL(d time.Duration) ClaimOption {
	return func(o *claimOptions) error {
		if d < minTTL || d > maxTTL {
			return fmt.Errorf("the TTL %v is not between %v and %v", d, minTTL, maxTTL)
		}
		o.TTL = d.Truncate(time.Millisecond)
		return nil
	}
}

// MaxWait gives up with [ErrClaimed] after waiting in line for d. Unlike a
// deadline on the context, it does not bound the hold. By default there is no limit,
// except that a wait under the context of another claim gives up after 30 to 60 seconds.
func MaxWait(d time.Duration) ClaimOption {
	return func(o *claimOptions) error {
		if d <= 0 {
			return fmt.Errorf("MaxWait needs a time above zero, not %v: to not wait, use TryClaim", d)
		}
		o.GiveUp = time.Now().Add(d)
		return nil
	}
}

// WaitWhile gives up with [ErrClaimed] when ctx ends, and leaves a claim that
// is already held alone. A worker that drains on a signal passes the signal's context.
func WaitWhile(ctx context.Context) ClaimOption {
	return func(o *claimOptions) error {
		o.WaitWhile = cmp.Or(ctx, o.WaitWhile)
		return nil
	}
}

// MaxLine gives up with [ErrClaimed] if more than n are already waiting for the row.
func MaxLine(n int) ClaimOption {
	return func(o *claimOptions) error {
		o.MaxLine = n
		if n < 0 {
			return fmt.Errorf("MaxLine cannot be negative, and is %d", n)
		}
		return nil
	}
}

// OnlyFields claims some fields, and leaves the others to other clients.
// Goroutines of one client still take turns, since a participant has one claim on a row.
// Once a later holder of other fields has raised the row's fence token, this claim's writes go without
// one.
func OnlyFields(names ...string) ClaimOption {
	return func(o *claimOptions) error {
		if len(names) == 0 {
			return errors.New("OnlyFields needs a field: leave it out to claim the whole row")
		}
		for _, name := range names {
			if err := checkFieldName(name); err != nil {
				return fmt.Errorf("OnlyFields: %w", err)
			}
		}
		o.Fields = slices.Clone(names)
		return nil
	}
}

// Description tells others what the claim is for.
func Description(text string) ClaimOption {
	return func(o *claimOptions) error {
		o.Description = text
		return checkText("claim's description", text)
	}
}

// Meta attaches data that others see on the claim.
func Meta(meta Fields) ClaimOption {
	return func(o *claimOptions) (err error) {
		if len(meta) > 0 {
			o.Meta, err = rowjson.Encode(meta)
		}
		return err
	}
}

// OnPosition calls report, on the waiting goroutine, each time its place in
// line changes. Position 0 is next. It is advisory, and report must be quick.
func OnPosition(report func(position int)) ClaimOption {
	return func(o *claimOptions) error {
		o.OnPosition = report
		return nil
	}
}

// NoHeartbeat lets the claim end one TTL after it is granted, or after the last [Claim.Progress].
func NoHeartbeat() ClaimOption {
	return func(o *claimOptions) error {
		o.NoHeartbeat = true
		return nil
	}
}

func noWait(o *claimOptions) error {
	o.NoWait = true
	return nil
}
