package ablotest

import (
	"cmp"
	"slices"
	"strings"
)

// track is a premise that is checked again at each later commit of its participant.
type track struct {
	premise
	clearUntil int64 // no one else changed the target between readAt and here
}

// trackBook holds each participant's tracks, in the order first registered.
type trackBook map[actor][]*track

func (p premise) sameTarget(other premise) bool {
	return p.Group == other.Group && p.ID == other.ID && p.table == other.table
}

// checkTracks finds the caller's tracks whose target has changed. Each adds a notification, or a reason to reject to stale.
// Guess: a track sent with operations is registered before them, and judges the commits after.
func (s *Server) checkTracks(c *commit, stale *staleness) {
	if len(c.operations) == 0 { // Guess: notifications wait for a commit that writes.
		return
	}
	for _, standing := range s.tracks[c.caller.actor] {
		if slices.ContainsFunc(c.track, standing.sameTarget) {
			continue
		}
		t, moved := s.movedByOthers(standing, c.caller.actor)
		switch {
		case moved == nil:
			standing.clearUntil = max(standing.clearUntil, s.log.head())
		case standing.OnStale == staleReject:
			stale.add(standing.premise, t, moved)
		default:
			c.notifications = append(c.notifications, staleNotification(standing.premise, t, moved))
			c.fired = append(c.fired, standing)
		}
	}
}

// movedByOthers returns the latest version of a track's target that another participant wrote.
func (s *Server) movedByOthers(standing *track, owner actor) (*table, *row) {
	if standing.Group == organizationGroup {
		for _, entry := range slices.Backward(s.log.after(standing.clearUntil)) {
			if *entry.row.writer != owner {
				return entry.table, entry.row
			}
		}
		return nil, nil
	}
	t, r := s.latestOf(standing.premise)
	for ; r != nil && r.stamp > standing.clearUntil; r = r.previous {
		if *r.writer != owner {
			return t, r
		}
	}
	return nil, nil
}

// settleTracks runs after a commit is applied. It marks changes as reported, so they notify once, and registers new tracks.
func (s *Server) settleTracks(c *commit) {
	for _, standing := range c.fired {
		standing.ReadAt, standing.clearUntil = new(s.log.head()), s.log.head()
	}
	book := &s.tracks
	if *book == nil {
		*book = trackBook{}
	}
	for _, p := range c.track {
		own, made := (*book)[c.caller.actor], &track{p, *p.ReadAt}
		if i := slices.IndexFunc(own, func(t *track) bool { return t.sameTarget(p) }); i >= 0 {
			own[i] = made
		} else {
			(*book)[c.caller.actor] = append(own, made)
		}
	}
}

// resolveTrack validates a track and fills in its defaults.
func (s *Server) resolveTrack(p *premise) *refusal {
	p.OnStale = cmp.Or(p.OnStale, staleNotify)
	if p.OnStale != staleNotify && p.OnStale != staleReject {
		return invalid("invalid_body", "track", "A track rejects or notifies, and cannot %s.", p.OnStale)
	}
	p.ReadAt, p.Fields = cmp.Or(p.ReadAt, new(s.log.head())), nil
	return s.resolvePremise(p, "track")
}

// latestOf returns the newest version of the one row that a premise names, or nil.
// Guess: the group "<model>:<id>" holds that row, and groups of other kinds are empty.
func (s *Server) latestOf(p premise) (*table, *row) {
	if p.Group != "" {
		kind, id, _ := strings.Cut(p.Group, ":")
		p.table, p.ID = s.tables[strings.ToLower(kind)], id
	}
	if p.table == nil {
		return nil, nil
	}
	return p.table, p.table.latest(p.ID)
}
