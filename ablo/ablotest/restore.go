package ablotest

import (
	"fmt"
	"maps"
	"slices"
)

// Restore takes the root branch back to a log position, such as a Stamp or a
// receipt's LastSyncID, as restoring a backup would. Later changes leave the
// rows and the log, their idempotency keys are forgotten, and new changes use
// their positions again. Open sockets are cut. Claims and API keys stay.
//
// It panics if position is negative.
func (s *Server) Restore(position int64) {
	if position < 0 {
		panic(fmt.Sprintf("ablotest: Restore(%d): the position must not be negative", position))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		clear(t.visible)
		clear(t.queued)
		clear(t.indexes)
		clear(t.owners)
		t.changed = 0
	}
	s.log.cutAfter(position)

	undone := func(r *record) bool { return r.lastPosition > position }
	keys := s.ledger()
	maps.DeleteFunc(keys.records, func(_ scopedKey, r *record) bool { return undone(r) })
	keys.byAge = slices.DeleteFunc(keys.byAge, undone)
	for _, own := range s.tracks {
		for _, standing := range own {
			standing.clearUntil = min(standing.clearUntil, position)
		}
	}
	for _, e := range s.endpoints {
		if e.data == s {
			e.cursor = min(e.cursor, position)
		}
	}
}
