package ablo

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// WriteOption adjusts one write.
type WriteOption interface{ apply(*options) }

// CallOption adjusts one call of any kind. It is also a [WriteOption].
type CallOption interface {
	WriteOption
	fitsAnyCall()
}

type (
	writeOption func(*options)
	callOption  func(*options)
)

func (f writeOption) apply(o *options) { f(o) }
func (f callOption) apply(o *options)  { f(o) }
func (callOption) fitsAnyCall()        {}

// options are what the caller asked of one call.
type options = write.Options

func collect[O WriteOption](opts []O) options {
	if len(opts) == 0 {
		return options{} // spares the common call an allocation
	}
	var o options
	for _, opt := range opts {
		if WriteOption(opt) != nil {
			opt.apply(&o)
		}
	}
	return o
}

// IdempotencyKey names a write, so that it applies once even if the program
// restarts and makes the call again within 24 hours. Derive the key from the
// business event, with [Key]. By default each call gets a new UUID.
//
// An ordinary error, such as [ErrRateLimited], speaks of this call alone: an
// earlier call under the key may still have applied. See [Resume].
//
// A refused write does not use up its key. A key that has applied a write runs as new after 24 hours on
// Ablo's own storage. On a connected database it then gives [ErrOutcomeUnknown], which cannot be
// resumed.
func IdempotencyKey(key string) WriteOption {
	return writeOption(func(o *options) {
		o.SetKey(key)
		// The key also names the commit record, in a path.
		o.Refuse(cmp.Or(service.CheckKey(key), pipeline.CheckSegment("idempotency key", key)))
	})
}

// Resume repeats a call whose outcome was unknown, under its key and with the
// same arguments. The outcome stays unknown, with the same deadline, until the
// server takes the write, finds its guard stale, or has another request under
// the key ([ErrKeyReused]: the arguments differed). Any other refusal is only
// its cause, since the first request may yet arrive. Past ResumeBefore nothing is sent.
// Use the same API key, or a credential source for the same participant.
func Resume(earlier *UnknownOutcomeError) WriteOption {
	return writeOption(func(o *options) { o.Resume(earlier) })
}

// Key builds a valid idempotency key from the parts of a business event, such
// as Key("order", id, "refund"). Other parts never give the same key. If a part
// is empty, a write under the key gives [ErrInvalid].
func Key(parts ...string) string { return pipeline.CallerKey(parts...) }

// Capture stores the status, headers and attempts of the call in dst, even if
// it fails. A call that makes several requests stores the last. A nil dst stores nothing.
func Capture(dst *Response) CallOption {
	return callOption(func(o *options) {
		if dst == nil {
			return
		}
		o.Capture = func(r pipeline.Result) {
			*dst = Response{r.Status, r.Attempts, r.Header.Get(pipeline.RequestIDHeader), r.Key, r.Header}
		}
	})
}

// RequestID sends id as X-Request-Id, which Ablo repeats in its replies and logs.
func RequestID(id string) CallOption {
	return callOption(func(o *options) { o.SetRequestID(id) })
}

// ReadAt guards a write with the Stamp of an earlier read: if the row has
// changed since, nothing is written and the error is [ErrStale].
func ReadAt(stamp int64) WriteOption {
	return writeOption(func(o *options) {
		o.ReadAt = &stamp
		o.Refuse(checkStamp(stamp))
	})
}

func checkStamp(stamp int64) error {
	if stamp < 0 {
		return fmt.Errorf("the stamp %d is negative", stamp)
	}
	if stamp >= 1<<53 {
		return fmt.Errorf("the stamp %d is above 2^53-1, the last position that a log can have", stamp)
	}
	return nil
}

// AcceptQueued returns as soon as the database has taken the write. Its
// receipt may then be queued, and a read may still show the old row. By
// default a write is followed until it is confirmed.
// A queued receipt has no LastSyncID, so a mirror cannot wait for its write.
func AcceptQueued() WriteOption {
	return writeOption(func(o *options) { o.AcceptQueued = true })
}

// Combine lets a [Model.Modify] share one read and one write with this client's other calls on
// the row that pass it, which is far quicker on a busy row. The server and the log see only
// the sum of their edits: a value that a later call overwrites is never validated, logged
// or sent to a webhook. Use it for counters and the like. The call's requests carry none of
// its context's values. With any other option, and in any other call, Combine has no effect.
//
// Each function runs on its caller's goroutine, and sees the row as the one before left it. An error, a
// panic or a cancellation affects only its own call. If a context ends before the shared write is sent,
// that edit is left out, and if it ends later, that call's outcome is unknown.
//
// If the shared write's outcome is unknown, each call gets an error with a key of its own. Each can be
// resumed in any order and in any process, and its change lands once. If a later function in the write
// changed the row again, the Stamp that is returned is that of the read, so [ReadAt] finds it stale.
func Combine() WriteOption {
	return writeOption(func(o *options) { o.Combine = true })
}

// DatabaseID makes a [Model.Create] leave the row's id to the database, as a table with an
// integer identity key needs. Receipt.RowID holds the id, also after a lost reply. Keep the id in your struct as a string.
func DatabaseID() WriteOption {
	return writeOption(func(o *options) { o.DatabaseID = true })
}

// ConfirmWithin sets how long a queued write is followed, 30 seconds by
// default. After that the outcome is unknown, and resumable under its key.
func ConfirmWithin(d time.Duration) WriteOption {
	return writeOption(func(o *options) {
		o.ConfirmWithin = d
		if d <= 0 {
			o.Refuse(fmt.Errorf("ConfirmWithin needs a time above zero, not %v", d))
		}
	})
}

func checkFunction(isNil bool) error {
	if isNil {
		return errors.New("the function is nil")
	}
	return nil
}
