package lease

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// maxParticipants limits the participants that are minted for one class of TTL.
const maxParticipants = 32

// participantKey is the context key of the participant that holds an enclosing claim.
type participantKey struct{ holder *Holder }

// participantFor chooses who claims the rows. It prefers the holder of an enclosing claim, because a commit can write two
// claimed rows only if one participant holds both. Otherwise it takes one whose leases have a similar TTL. It avoids a
// participant whose earlier acquire may still reach one of the rows, because that request would displace the new claim.
func (h *Holder) participantFor(ctx context.Context, request *Request, rows ...rowid.Row) *participant {
	if request.Exclusive {
		return h.own
	}
	preferred, _ := ctx.Value(participantKey{h}).(*participant)
	h.mu.Lock()
	defer h.mu.Unlock()
	fits := func(p *participant) bool {
		return !slices.ContainsFunc(rows, func(row rowid.Row) bool { return time.Until(p.lateUntil[row]) > 0 })
	}
	if preferred != nil && preferred != h.own && fits(preferred) {
		return preferred
	}
	class := bits.Len64(uint64(request.TTL.Milliseconds()))
	isBusy := func(p *participant) bool { return p.class == class && len(p.leases) > fewLeases }
	if request.NoHeartbeat && slices.ContainsFunc(h.minted, isBusy) {
		class = 0 // this class sends no batch heartbeat that would keep the lease alive
	}
	alike := slices.DeleteFunc(slices.Clone(h.minted), func(p *participant) bool { return p.class != class })
	if i := slices.IndexFunc(alike, fits); i >= 0 {
		return alike[i]
	}
	if len(alike) == maxParticipants {
		return slices.MinFunc(alike, func(a, b *participant) int { return a.lateUntil[rows[0]].Compare(b.lateUntil[rows[0]]) })
	}
	p := newParticipant(h.table, new(h.mint()))
	p.class = class
	h.minted = append(h.minted, p)
	return p
}
