package mirror

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// keptNotes is how far a mirror may fall behind before the log is read again for it.
const keptNotes = 10_000

var errRewound = errors.New("mirror: the shared reader went back for another mirror")

// Shared returns a source through which any number of mirrors use one reader of source.
// The reader runs while a mirror follows it, and carries no value of any mirror's context.
//
//	log := mirror.From(mirror.Shared(mirror.Log(client)))
func Shared(source Source) Source { return (&hub{source: source}).follow }

type hub struct {
	source  Source
	mu      sync.Mutex // guards every reading too
	current *reading
}

// reading is one run of the source, with its latest notes.
type reading struct {
	notes     []note
	dropped   int   // how many notes came before those
	base      int64 // every change after this position is in notes
	ended     error
	grown     chan struct{} // closed and replaced with each note
	followers int
	stop      context.CancelFunc
}

// note is a change, a catch-up or an outage.
type note struct {
	change   *ablo.Change
	caughtUp time.Time
	failure  error
}

func (h *hub) follow(ctx context.Context, after int64) iter.Seq2[ablo.Change, error] {
	return func(yield func(ablo.Change, error) bool) {
		err := errRewound
		for errors.Is(err, errRewound) {
			if err = h.relay(ctx, &after, yield); errors.Is(err, errRewound) {
				ablo.FeedTraceFrom(ctx).Failed(err) // the next reading cannot notice a restore of what this one read
			}
		}
		if err != nil {
			yield(ablo.Change{}, err)
		}
	}
}

// relay passes on the notes of one reading. It returns nil if the loop was left.
func (h *hub) relay(ctx context.Context, after *int64, yield func(ablo.Change, error) bool) error {
	r, next := h.join(*after)
	defer h.leave(r)
	trace := ablo.FeedTraceFrom(ctx)
	for ctx.Err() == nil {
		h.mu.Lock()
		notes, dropped, ended, grown := r.notes, r.dropped, r.ended, r.grown
		h.mu.Unlock()
		if ended != nil {
			return ended
		}
		if next < dropped {
			return errRewound
		}
		for _, n := range notes[next-dropped:] {
			switch {
			case n.failure != nil:
				trace.Failed(n.failure)
			case n.change == nil:
				trace.CaughtUp(n.caughtUp)
			case n.change.Position > *after:
				*after = n.change.Position
				if !yield(*n.change, nil) {
					return nil
				}
			}
		}
		next = dropped + len(notes)
		select {
		case <-grown:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// join returns a reading that has every change after a position, and the number of its first note.
func (h *hub) join(after int64) (*reading, int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current != nil && h.current.base > after {
		h.current.end(errRewound)
	}
	if h.current == nil || h.current.ended != nil {
		ctx, stop := context.WithCancel(context.Background())
		h.current = &reading{base: after, grown: make(chan struct{}), stop: stop}
		go h.read(ctx, h.current, after)
	}
	h.current.followers++
	return h.current, h.current.dropped
}

func (h *hub) leave(r *reading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r.followers--
	if r.followers == 0 {
		r.end(context.Canceled)
	}
}

func (h *hub) read(ctx context.Context, r *reading, after int64) {
	ctx = ablo.WithFeedTrace(ctx, ablo.FeedTrace{
		CaughtUp: func(asOf time.Time) { h.add(r, note{caughtUp: asOf}) },
		Failed:   func(err error) { h.add(r, note{failure: err}) },
	})
	ended := errors.New("mirror: the source ended")
	for change, err := range h.source(ctx, after) {
		if err != nil {
			ended = err
			break
		}
		h.add(r, note{change: &change})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	r.end(ended)
}

func (h *hub) add(r *reading, n note) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(r.notes) == 2*keptNotes {
		for _, old := range r.notes[:keptNotes] {
			if old.change != nil {
				r.base = old.change.Position
			}
		}
		r.notes, r.dropped = slices.Clone(r.notes[keptNotes:]), r.dropped+keptNotes
	}
	r.notes = append(r.notes, n)
	r.wake()
}

func (r *reading) end(why error) {
	if r.ended == nil {
		r.ended = why
		r.stop()
		r.wake()
	}
}

func (r *reading) wake() {
	close(r.grown)
	r.grown = make(chan struct{})
}
