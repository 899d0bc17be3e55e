package realtime

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// checkHistory finds a log that was restored and has grown past the position again, which no reply shows.
func (s *stream) checkHistory(ctx context.Context) error {
	through := s.position
	if s.feed.Narrow() {
		through = s.last.Position // the log has the changes of other groups after it
	}
	if err := s.feed.CheckHistory(ctx, s.last, through); err != nil {
		return finalError{err}
	}
	return nil
}

// fingerprint identifies the change that a socket sent for a position.
type fingerprint struct {
	position int64
	model    string
	at       time.Time // in UTC, so that == compares instants
	checksum uint32    // of the data
}

func fingerprintOf(d delta) fingerprint {
	return fingerprint{d.position, d.Model, d.At.UTC(), crc32.ChecksumIEEE(d.Data)}
}

// checkLastSent asks the socket for the last change again. After a restore, another change to the same row
// may have taken its position. The log cannot show that, since it need not send the same fields as a socket.
// Guess: a change reads the same on a socket each time.
func (s *stream) checkLastSent(k *socket) error {
	position := s.lastSent.position
	if position == 0 || position != s.last.Position {
		return nil
	}
	reply, err := k.ask(position - 1)
	if err != nil {
		return err
	}
	for _, d := range reply.deltas {
		if d.position == position && fingerprintOf(d) != s.lastSent {
			return finalError{prefixed(fmt.Errorf("%w: position %d now holds another change; list the rows again and start after that list's stamp",
				ablo.ErrLogRestored, position))}
		}
		k.notify(d.position) // asking forgot the pushes so far, and this reply is not delivered
	}
	return nil
}
