package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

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

type claimOptions struct {
	ttl         time.Duration
	giveUp      time.Time // zero for no limit
	waitWhile   context.Context
	maxLine     int
	fields      []string
	description string
	meta        json.RawMessage
	onPosition  func(int)
	noHeartbeat bool
	noWait      bool
	onLoss      func() // ends the other claims of a set
}

func collectClaimOptions(opts []ClaimOption) (claimOptions, error) {
	o := claimOptions{ttl: defaultTTL, waitWhile: context.Background(), maxLine: math.MaxInt}
	if err := pipeline.Apply(&o, opts); err != nil {
		return o, invalid(err)
	}
	return o, nil
}

// TTL sets how long the lease outlives its last heartbeat, and so how long a
// crashed holder blocks the row. The default is a minute. It does not bound the work.
func TTL(d time.Duration) ClaimOption {
	return func(o *claimOptions) error {
		if d < minTTL || d > maxTTL {
			return fmt.Errorf("the TTL %v is not between %v and %v", d, minTTL, maxTTL)
		}
		o.ttl = d.Truncate(time.Millisecond)
		return nil
	}
}

// MaxWait gives up with [ErrClaimed] after waiting in line for d. Unlike a
// deadline on the context, it does not bound the hold. By default there is no limit.
func MaxWait(d time.Duration) ClaimOption {
	return func(o *claimOptions) error {
		if d <= 0 {
			return fmt.Errorf("MaxWait needs a time above zero, not %v: to not wait, use TryClaim", d)
		}
		o.giveUp = time.Now().Add(d)
		return nil
	}
}

// WaitWhile gives up with [ErrClaimed] when ctx ends, and leaves a claim that
// is already held alone. A worker that drains on a signal passes the signal's context.
func WaitWhile(ctx context.Context) ClaimOption {
	return func(o *claimOptions) error {
		o.waitWhile = ctx
		return nil
	}
}

// MaxLine gives up with [ErrClaimed] if more than n are already waiting for the row.
func MaxLine(n int) ClaimOption {
	return func(o *claimOptions) error {
		if o.maxLine = n; n < 0 {
			return fmt.Errorf("MaxLine cannot be negative, and is %d", n)
		}
		return nil
	}
}

// OnlyFields claims some fields, and leaves the others to other clients.
// Goroutines of one client still take turns, since a participant has one claim on a row.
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
		o.fields = slices.Clone(names)
		return nil
	}
}

// Description tells others what the claim is for.
func Description(text string) ClaimOption {
	return func(o *claimOptions) error {
		o.description = text
		return checkText("claim's description", text)
	}
}

// Meta attaches data that others see on the claim.
func Meta(meta Fields) ClaimOption {
	return func(o *claimOptions) (err error) {
		if len(meta) > 0 {
			o.meta, err = rowjson.Encode(meta)
		}
		return err
	}
}

// OnPosition calls report, on the waiting goroutine, each time its place in
// line changes. Position 0 is next. It is advisory, and report must be quick.
func OnPosition(report func(position int)) ClaimOption {
	return func(o *claimOptions) error {
		o.onPosition = report
		return nil
	}
}

// NoHeartbeat lets the claim end one TTL after it is granted, or after the last [Claim.Progress].
func NoHeartbeat() ClaimOption {
	return func(o *claimOptions) error {
		o.noHeartbeat = true
		return nil
	}
}
