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

// strayRetry is the pause after a stray could not be released.
const strayRetry = time.Second

// stray is a claim that the server may still hold and nobody wants: after a
// failed release, an ended context or a lease that had no heartbeats. Left
// alone it runs out. Once a batch heartbeat has extended it, it must be released.
type stray struct {
	id   string
	pipe *pipeline.Pipeline
	// model and rowID are empty if only the id is known.
	model, rowID string

	freeAt    time.Time // when its row should be free, and the release is sent
	goneBy    time.Time // when it will have expired
	stretched bool
	releasing bool
	tries     int
}

// abandon makes a stray of a lease that may still be on the server.
func (p *participant) abandon(l *Lease) {
	s := &stray{id: l.id, pipe: l.pipe, model: l.request.Model, rowID: l.request.ID, freeAt: time.Now()}
	if !l.held {
		p.addStray(s, 2*l.request.TTL) // a place in line may yet become a lease
		return
	}
	p.addStray(s, l.request.TTL)
	ends := l.granted.sentAt.Add(l.granted.span)
	if !l.releasing { // the work may take this long to notice that it must stop
		s.freeAt = ends
	}
	if p.stretchedUntil.Sub(ends) > l.granted.span/16 {
		p.stretch(s, time.Until(p.stretchedUntil))
	}
}

func (p *participant) addStray(s *stray, life time.Duration) *stray {
	p.strays[s.id] = s
	p.outlive(s, life)
	return s
}

// outlive remembers a stray for its life, and a quarter more for a heartbeat that is still on its way.
func (p *participant) outlive(s *stray, life time.Duration) {
	s.goneBy = later(s.goneBy, time.Now().Add(life+life/4))
	p.former[s.id] = s.goneBy
}

// stretch records that a batch heartbeat has extended a stray by ttl, or may have.
func (p *participant) stretch(s *stray, ttl time.Duration) {
	s.stretched = true
	p.outlive(s, ttl)
	if !s.releasing {
		p.wakeBy(s.freeAt)
	}
}

func (p *participant) pruneStrays() {
	maps.DeleteFunc(p.strays, func(id string, s *stray) bool { return isPast(id, s.goneBy) })
	maps.DeleteFunc(p.former, isPast)
}

func (p *participant) wakeForStrays() {
	for _, s := range p.strays {
		if s.stretched && !s.releasing && !p.releasingStrays {
			p.wakeBy(s.freeAt)
		}
	}
}

// takeDueStrays returns the next strays to release. One group goes at a time, so an outage meets few requests.
func (p *participant) takeDueStrays() (due []*stray) {
	p.pruneStrays()
	if p.releasingStrays {
		return nil
	}
	for _, s := range p.strays {
		if s.stretched && time.Until(s.freeAt) <= 0 && len(due) < maxParallelRequests {
			s.releasing, due = true, append(due, s)
		}
	}
	p.releasingStrays = len(due) > 0
	p.wakeForStrays()
	return due
}

func (p *participant) releaseStrays(strays []*stray) {
	failures := make([]error, len(strays))
	var releases sync.WaitGroup
	for i, s := range strays {
		releases.Go(func() { failures[i] = relay.Catch(func() error { return p.releaseStray(s) }) })
	}
	releases.Wait()
	if !slices.Contains(failures, nil) && len(strays) == maxParallelRequests {
		time.Sleep(strayRetry) // the server is out of reach, so the others can wait too
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for i, s := range strays {
		if failures[i] == nil {
			delete(p.strays, s.id)
		}
		s.tries++
		s.releasing, s.freeAt = false, time.Now().Add(time.Duration(s.tries/2)*strayRetry)
	}
	p.releasingStrays = false
	p.wakeForStrays()
}

// releaseStray makes one attempt. Every second one takes the row's route, in case only the id's is failing.
func (p *participant) releaseStray(s *stray) error {
	ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
	defer cancel()
	req := pipeline.Built(api.NewReleaseClaimRequest(s.pipe.Server(), s.id))
	if s.tries%2 == 1 && p.giveUpRow(s) {
		req = pipeline.Built(api.NewReleaseModelClaimRequest(s.pipe.Server(), s.model, s.rowID))
	}
	_, _, err := pipeline.Fetch(ctx, s.pipe.WithoutRetries(), req, prompt(), func(*api.ClaimRelease) bool { return true })
	if isGone(err) {
		return nil
	}
	return err
}

// giveUpRow reports whether the participant may drop whatever claim it has on a stray's row.
// If so, another takes the next claims there, since the request could arrive late.
func (p *participant) giveUpRow(s *stray) bool {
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
