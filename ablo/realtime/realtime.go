package realtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const maxGroups = 5000

var groupName = regexp.MustCompile(`^(default|[a-z][a-z0-9_]*:.*\S)$`)

// Option changes what a stream follows.
type Option func(*settings) error

type settings struct{ groups []string }

// Groups follows only the given sync groups, such as "project:p1", in place of
// all that the key has. It takes 1 to 5,000, or to 200 on an older server.
// With an sk_ key, the stream's participant is minted with them.
// A group that the server refuses ends
// the loop with an error. The log cannot select by group, so a stream that
// falls too far behind ends with [CodeTooFarBehind].
// On a client with [ablo.WithParticipant], the groups must be among its own.
func Groups(groups ...string) Option {
	groups = slices.Clone(groups)
	return func(s *settings) error {
		s.groups = append(s.groups, groups...)
		switch {
		case len(groups) == 0:
			return errors.New("no sync group was given: leave Groups out to follow all")
		case len(s.groups) > maxGroups:
			return fmt.Errorf("%d sync groups were given and the limit is %d", len(s.groups), maxGroups)
		}
		for _, group := range groups {
			if !groupName.MatchString(group) {
				return fmt.Errorf(`the sync group %.100q is not "<kind>:<id>", with a kind in lower case and no space at the end`, group)
			}
		}
		return nil
	}
}

// Changes yields each change after start once, in order, as it happens. It
// reconnects after an outage of any length, renews its token, and reads the
// log over HTTP when it is too far behind for the socket. Unless you leave the
// loop, it ends with an error: the context's, an [*ablo.Error] that a repeat
// would not cure, [ablo.ErrLogRestored], or a frame that cannot be read. [ablo.WithLogger] gets a
// warning for each wait in an outage.
//
// If the client's key sees a row that is hidden from the stream's participant,
// the loop ends with [ablo.CodeCapabilityScopeDenied], unless the row lies
// outside the groups that [Groups] or [ablo.WithParticipant] chose to follow.
//
// Nothing is sent before the loop starts, and leaving it closes the socket. A
// slow loop holds one reply in memory and keeps the socket open. The iterator
// keeps its place, so a second loop over it goes on where the first one
// stopped. Run one loop over it at a time.
func Changes(ctx context.Context, client *ablo.Client, start ablo.Start, opts ...Option) iter.Seq2[ablo.Change, error] {
	return changesOf(ctx, client, "", feed.Start(start), opts)
}

// Watch is [Changes] for the rows of one model, decoded as by [ablo.Model.Watch].
// A change that does not fit T ends the loop with an error, beside an event
// whose Cursor leads past it. The socket carries every model, so the key must
// be able to read the schema, which tells their names apart.
func Watch[T any](ctx context.Context, model *ablo.Model[T], start ablo.Start, opts ...Option) iter.Seq2[ablo.Event[T], error] {
	from := feed.Start(start).Refusing(pipeline.CheckSegment("model name", model.Name()))
	changes := changesOf(ctx, model.Client(), model.Name(), from, opts)
	return func(yield func(ablo.Event[T], error) bool) {
		for change, err := range changes {
			var event ablo.Event[T]
			if err == nil {
				event, _, err = model.Event(ctx, change)
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}
