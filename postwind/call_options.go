package postwind

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// WriteOption adjusts one write.
type WriteOption interface{ apply(*pipeline.Options) }

// CallOption adjusts one call of any kind. It is also a [WriteOption].
type CallOption interface {
	WriteOption
	fitsAnyCall()
}

type (
	writeOption func(*pipeline.Options)
	callOption  func(*pipeline.Options)
)

func (f writeOption) apply(o *pipeline.Options) { f(o) }
func (f callOption) apply(o *pipeline.Options)  { f(o) }
func (callOption) fitsAnyCall()                 {}

func collect[O WriteOption](opts []O) *pipeline.Options {
	o := new(pipeline.Options)
	for _, opt := range opts {
		if WriteOption(opt) != nil {
			opt.apply(o)
		}
	}
	return o
}

// IdempotencyKey names a POST, so that a repeat within 24 hours gets the first
// success, even from a restarted program. It must be 1 to 128 visible ASCII
// characters; see [Key]. By default each call gets a new UUID. Other methods
// carry no key.
//
// After a 500, Postwind runs a repeat again although the resource may exist,
// and a new call cannot know of that 500. For work that may be delivered twice,
// use [Reconcile] with [BusinessKey]. [Campaigns.Launch] looks by itself.
func IdempotencyKey(key string) WriteOption {
	return writeOption(func(o *pipeline.Options) {
		o.SetKey(key)
		o.Refuse(service.CheckKey(key))
	})
}

// Key builds a valid idempotency key from the parts of a business event.
// Other parts never give the same key. If a part is empty, a write under the key gives [ErrInvalid].
func Key(parts ...string) string { return pipeline.CallerKey(parts...) }

// Resume repeats a call whose outcome was unknown, under its key and deadline.
// Only a success settles it. Nothing is sent if a repeat is not safe.
func Resume(earlier *UnknownOutcomeError) WriteOption {
	return writeOption(func(o *pipeline.Options) { o.Resume(earlier) })
}

// NoResend never repeats an attempt that may have run, which rules out the
// duplicate that Response.MayBeDuplicate warns of. More calls then end as
// unknown, so use it with [Reconcile].
func NoResend() WriteOption {
	return writeOption(func(o *pipeline.Options) { o.NoResend = true })
}

// LaunchSettleTime sets how long a campaign must stay a draft, after a launch
// that may have run, before it is launched again. The default is 30 seconds. It
// must exceed the time that your server can take to show a launch.
func LaunchSettleTime(d time.Duration) WriteOption {
	return writeOption(func(o *pipeline.Options) {
		o.SettleTime = d
		if d <= 0 {
			o.Refuse(fmt.Errorf("LaunchSettleTime needs a time above zero, not %v", d))
		}
	})
}

// Response describes a call's last answer. See [Capture].
type Response struct {
	Status, Attempts          int
	RequestID, IdempotencyKey string
	Header                    http.Header
	// Replayed says that this is the stored answer to an earlier attempt.
	Replayed bool
	// Location is the address of what was created, if the server gave one.
	Location string
	// MayBeDuplicate says that a POST may have run after an attempt whose answer never
	// came. Postwind does not store a 500, so if that answer was a 500 that had
	// created the resource, there may now be two. It is set on failures too.
	MayBeDuplicate bool
}

// Capture stores how the call went in dst, even if it fails. A nil dst stores nothing.
func Capture(dst *Response) CallOption {
	return callOption(func(o *pipeline.Options) {
		if dst == nil {
			return
		}
		o.Capture = func(r pipeline.Result) {
			*dst = Response{
				Status: r.Status, Attempts: r.Attempts, Header: r.Header,
				RequestID: r.Header.Get(pipeline.RequestIDHeader), IdempotencyKey: r.Key,
				Replayed: isReplay(r.Header), Location: r.Header.Get("Location"),
				MayBeDuplicate: mayBeDuplicate(r),
			}
		}
	})
}

// RequestID sends id as X-Request-Id, for the logs of your server and its proxies.
func RequestID(id string) CallOption {
	return callOption(func(o *pipeline.Options) { o.SetRequestID(id) })
}

func mayBeDuplicate(r pipeline.Result) bool {
	runs := r.Runs
	if isReplay(r.Header) {
		runs--
	}
	return r.Key != "" && runs > 1
}

func isReplay(h http.Header) bool { return strings.EqualFold(h.Get("Idempotent-Replayed"), "true") }
