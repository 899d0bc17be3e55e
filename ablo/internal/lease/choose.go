package lease

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// maxParticipants is for each class of TTL.
const maxParticipants = 32

// enclosing is the context key of the participant that holds an enclosing claim.
type enclosing struct{ holder *Holder }

// participantFor chooses who claims the rows. It prefers the holder of an
// enclosing claim, since one commit can write two claimed rows only if one
// participant holds both, and otherwise one with leases of about this TTL. It avoids one whose earlier acquire may still reach
// a row, since a participant has one claim on a row and that would displace the new one.
func (h *Holder) participantFor(ctx context.Context, request *Request, rows ...rowid.Row) *participant {
	if request.Exclusive {
		return h.own
	}
	preferred, _ := ctx.Value(enclosing{h}).(*participant)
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
		class = 0 // where no batch heartbeat keeps it alive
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
