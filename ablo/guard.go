package ablo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
)

// StaleMode says what happens to a write whose guard is stale.
type StaleMode = api.OnStale

// The ways to treat a stale guard.
const (
	// Reject refuses the whole write with [ErrStale]. It is the default.
	Reject = api.OnStaleReject
	// Overwrite writes regardless: no guard is sent.
	Overwrite = api.OnStaleOverwrite
	// Notify holds back what the guard covers, and reports what changed in
	// Receipt.Notifications. Servers from 0.58 on treat it as Reject.
	Notify = api.OnStaleNotify
)

// Notification reports a change under a guard or a track: its Target, who
// wrote it (WrittenBy) and where (ObservedSyncID). See [Model.Current].
type Notification = api.StaleNotification

func checkMode(mode StaleMode) error {
	if mode != Reject && mode != Overwrite && mode != Notify {
		return fmt.Errorf("the stale mode %q is not Reject, Overwrite or Notify", mode)
	}
	return nil
}

// Premise is a row, some of its fields, or a sync group, that a write depends on.
type Premise struct {
	guard   api.ReadGuard
	stamped bool
	err     error
}

// Premise names a row for [Reads] or [Track]. With fields, only changes to those count.
func (m *Model[T]) Premise(id string, fields ...string) Premise {
	return m.core.premise(id, fields)
}

func (m *anyModel) premise(id string, fields []string) Premise {
	p := Premise{guard: api.ReadGuard{Model: m.name, ID: id, Fields: slices.Clone(fields)}, err: m.checkRow(id)}
	for _, field := range fields {
		p.err = cmp.Or(p.err, checkFieldName(field))
	}
	return p
}

// Group names every row of a sync group, such as "org:acme", for [Reads] or [Track].
// The name is a lower-case kind, a colon and an id; "default" is no premise.
func Group(name string) Premise {
	return Premise{guard: api.ReadGuard{Group: name}, err: checkGroup(name)}
}

// At gives the Stamp at which the premise was read.
func (p Premise) At(stamp int64) Premise {
	p.guard.ReadAt, p.stamped, p.err = stamp, true, cmp.Or(p.err, checkStamp(stamp))
	return p
}

// OnStale sets what a change to the premise does.
func (p Premise) OnStale(mode StaleMode) Premise {
	p.guard.OnStale, p.err = mode, cmp.Or(p.err, checkMode(mode))
	return p
}

// OnStale sets the mode of the guards of a write that have none of their own.
func OnStale(mode StaleMode) WriteOption {
	return writeOption(func(o *options) {
		o.OnStale = mode
		o.Refuse(checkMode(mode))
	})
}

// Reads makes a whole write depend on premises, each with its [Premise.At].
// Under [Notify], a stale premise holds back the whole write.
func Reads(premises ...Premise) WriteOption {
	return writeOption(func(o *options) {
		for _, p := range premises {
			o.Refuse(p.err)
			if !p.stamped {
				o.Refuse(errors.New("a premise in Reads needs the stamp of its read: add At"))
			}
			o.Reads = append(o.Reads, p.guard)
		}
	})
}

// Track registers premises for this participant's later commits, which then
// carry a notification when one has changed or, under [Reject], are refused
// until it is tracked again. Without [Premise.At] it counts from now. Servers
// from 0.58 on have no tracks, and refuse the write.
func Track(premises ...Premise) WriteOption {
	return writeOption(func(o *options) {
		for _, p := range premises {
			o.Refuse(p.err)
			if len(p.guard.Fields) > 0 || p.guard.OnStale == Overwrite {
				o.Refuse(errors.New("a premise in Track cannot have fields or Overwrite"))
			}
			track := api.TrackGuard{Model: p.guard.Model, ID: p.guard.ID, Group: p.guard.Group, OnStale: p.guard.OnStale}
			if p.stamped {
				track.ReadAt = &p.guard.ReadAt
			}
			o.Track = append(o.Track, track)
		}
	})
}

// Current decodes the present values of the fields that a notification about
// one of the model's rows reports. The other fields of T are zero.
func (m *Model[T]) Current(n Notification) (Row[T], error) {
	return typedRow[T](m.core.current(n))
}

func (m *anyModel) current(n Notification) (anyRow, error) {
	if len(n.CurrentValues) == 0 {
		return anyRow{ID: n.Target.ID, Stamp: n.ObservedSyncID}, nil
	}
	return m.decodeRow(rawRow{ID: n.Target.ID, Data: n.CurrentValues, Stamp: n.ObservedSyncID})
}
