package lease

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// orphanRetry is the pause after an orphan could not be released.
const orphanRetry = time.Second

// orphan is a claim that the server may still hold although no caller wants it. It is left by a failed release, an ended
// context or a lease without heartbeats. It expires by itself, unless a batch heartbeat extends it, and then it must be
// released.
type orphan struct {
	id   string
	pipe *pipeline.Pipeline
	// model and rowID are empty if only the id is known.
	model, rowID string

	freeAt    time.Time // when its row should be free, and the release is sent
	goneBy    time.Time // when it will have expired
	extended  bool
	releasing bool
	tries     int
}

// abandon makes an orphan of a lease that may still be on the server.
func (p *participant) abandon(l *Lease) {
	s := &orphan{id: l.id, pipe: l.pipe, model: l.request.Model, rowID: l.request.ID, freeAt: time.Now()}
	if !l.held {
		p.addOrphan(s, 2*l.request.TTL) // a place in line may yet become a lease
		return
	}
	p.addOrphan(s, l.request.TTL)
	ends := l.granted.sentAt.Add(l.granted.span)
	if !l.releasing { // the work may take this long to notice that it must stop
		s.freeAt = ends
	}
	if p.extendedUntil.Sub(ends) > l.granted.span/16 {
		p.markExtended(s, time.Until(p.extendedUntil))
	}
}

func (p *participant) addOrphan(s *orphan, life time.Duration) *orphan {
	p.orphans[s.id] = s
	p.remember(s, life)
	return s
}

// remember keeps an orphan on record for life, and a quarter longer in case a heartbeat is still in flight.
func (p *participant) remember(s *orphan, life time.Duration) {
	s.goneBy = later(s.goneBy, time.Now().Add(life+life/4))
	p.orphanIDs[s.id] = s.goneBy
}

// markExtended records that a batch heartbeat has extended an orphan by ttl, or may have.
func (p *participant) markExtended(s *orphan, ttl time.Duration) {
	s.extended = true
	p.remember(s, ttl)
	if !s.releasing {
		p.wakeBy(s.freeAt)
	}
}

func (p *participant) pruneOrphans() {
	maps.DeleteFunc(p.orphans, func(id string, s *orphan) bool { return isPast(id, s.goneBy) })
	maps.DeleteFunc(p.orphanIDs, isPast)
}

func (p *participant) wakeForOrphans() {
	for _, s := range p.orphans {
		if s.extended && !s.releasing && !p.releasingOrphans {
			p.wakeBy(s.freeAt)
		}
	}
}

// takeDueOrphans returns the next orphans to release. One group goes at a time, so an outage meets few requests.
func (p *participant) takeDueOrphans() (due []*orphan) {
	p.pruneOrphans()
	if p.releasingOrphans {
		return nil
	}
	for _, s := range p.orphans {
		if s.extended && time.Until(s.freeAt) <= 0 && len(due) < maxParallelRequests {
			s.releasing, due = true, append(due, s)
		}
	}
	p.releasingOrphans = len(due) > 0
	p.wakeForOrphans()
	return due
}

func (p *participant) releaseOrphans(orphans []*orphan) {
	failures := make([]error, len(orphans))
	var releases sync.WaitGroup
	for i, s := range orphans {
		releases.Go(func() { failures[i] = relay.Catch(func() error { return p.releaseOrphan(s) }) })
	}
	releases.Wait()
	if !slices.Contains(failures, nil) && len(orphans) == maxParallelRequests {
		time.Sleep(orphanRetry) // the server is out of reach, so the others can wait too
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for i, s := range orphans {
		if failures[i] == nil {
			delete(p.orphans, s.id)
		}
		s.tries++
		s.releasing, s.freeAt = false, time.Now().Add(time.Duration(s.tries/2)*orphanRetry)
	}
	p.releasingOrphans = false
	p.wakeForOrphans()
}

// releaseOrphan makes one attempt. Every second attempt releases by row, in case only the route that takes an id is failing.
func (p *participant) releaseOrphan(s *orphan) error {
	ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
	defer cancel()
	req := pipeline.Built(api.NewReleaseClaimRequest(s.pipe.Server(), s.id))
	if s.tries%2 == 1 && p.giveUpRow(s) {
		req = pipeline.Built(api.NewReleaseModelClaimRequest(s.pipe.Server(), s.model, s.rowID))
	}
	_, _, err := pipeline.Fetch(ctx, s.pipe.WithoutRetries(), req, promptOptions(), func(*api.ClaimRelease) bool { return true })
	if isGone(err) {
		return nil
	}
	return err
}

// giveUpRow reports whether the participant may release whatever claim it has on an orphan's row. If so, the next claims on
// that row go to another participant, since the release could arrive late.
func (p *participant) giveUpRow(s *orphan) bool {
	row := rowid.Of(s.model, s.rowID)
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.model == "" || p.credential == nil {
		return false
	}
	if line := p.table.lines[row]; line != nil {
		// The first in line is about to choose a participant, or has chosen this one.
		if chosen := line.leases.Front().Value.(*Lease).asking; chosen == nil || chosen == p {
			return false
		}
	}
	p.lateUntil[row] = time.Now().Add(lateRequestLife)
	return true
}
