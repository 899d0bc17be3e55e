package ablotest

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
)

const maxUpgradeURL = 2000 // Guess: a gateway's limit is where the vendor's client stops.

// admitSocket judges an upgrade, which package stream then performs.
// Guess: each refusal is an HTTP status, and these are their codes.
func (s *Server) admitSocket(c *call) (any, *refusal) {
	query, key := c.URL.Query(), c.caller.keyPrefix
	switch kind := query.Get("kind"); {
	case c.Host != tap.Host:
		return nil, refuse(http.StatusNotFound, "entity_not_found", "The stream is served by package ablotest/stream.")
	case len(c.URL.RequestURI()) > maxUpgradeURL:
		return nil, refuse(http.StatusRequestURITooLong, "invalid_request", "The URL is over %d characters.", maxUpgradeURL)
	case !strings.EqualFold(c.Header.Get("Upgrade"), "websocket") || c.Header.Get("Sec-WebSocket-Protocol") != tap.Protocol:
		return nil, refuse(http.StatusBadRequest, "invalid_request", "The request is not a WebSocket upgrade that offers %s.", tap.Protocol)
	case key != "rk" && key != "ek" && key != "pk":
		return nil, refuse(http.StatusUnauthorized, "apikey_invalid", "A socket takes an rk_, ek_ or pk_ key.")
	case key == "rk" && kind != "agent" && kind != "system", c.caller.Kind == "user" && kind != "":
		return nil, refuse(http.StatusUnauthorized, "apikey_invalid", "An %s_ key does not connect with the kind %q.", key, kind)
	case query.Has("deliveryPartition"):
		return nil, refuse(http.StatusServiceUnavailable, "delivery_partition_mismatch", "The key has no delivery partition.")
	}
	c.status = http.StatusSwitchingProtocols
	return nil, nil
}

// streamOutlet lets Server embed the outlet for package stream under an unexported name.
type streamOutlet = tap.Outlet

type streamTap struct{ root *Server }

func (t streamTap) Seed() uint64 { return t.root.config.seed }

func (t streamTap) Legacy() bool { return t.root.legacy() }

func (t streamTap) ExpireTokens() {
	t.root.mu.Lock()
	defer t.root.mu.Unlock()
	now := time.Now()
	for _, key := range t.root.keyring {
		if key.keyPrefix != "sk" && key.expiresAt.After(now) {
			key.expiresAt, key.rotated = now, false
		}
	}
}

func (t streamTap) Join(token string) tap.Session {
	s := t.root
	s.mu.Lock()
	defer s.mu.Unlock()
	caller := s.callers[token]
	if caller.branch != nil {
		s = caller.branch.data
	}
	s.sockets[caller.actor]++
	return session{s, caller}
}

type session struct {
	data   *Server
	caller *participant
}

// Guess: a key with the organization's group may also ask for the group of any row.
func (n session) Allows(group string) bool {
	kind, _, _ := strings.Cut(group, ":")
	ofRow := !slices.Contains([]string{"org", "user", "agent", "system"}, kind)
	return group == "default" || slices.Contains(n.caller.syncGroups, group) || ofRow && slices.Contains(n.caller.syncGroups, organizationGroup)
}

func (n session) Ended() string {
	n.data.mu.Lock()
	defer n.data.mu.Unlock()
	if refused := n.data.checkLive(n.caller); refused != nil {
		return refused.code
	}
	return ""
}

type streamDelta struct {
	delta
	SyncGroups    []string `json:"syncGroups"`
	ProjectID     string   `json:"projectId"`
	TransactionID *string  `json:"transactionId"`
	// These are always present. Guess: null will do for all but the writer's id.
	CreatedBy         string  `json:"createdBy"`
	OnBehalfOf        *actor  `json:"onBehalfOf"`
	CapabilityID      *string `json:"capabilityId"`
	ConfirmationState *string `json:"confirmationState"`
}

func (d *streamDelta) Position() int64 { return d.ID }

// Guess: as in the log, models that the key may not read are left out.
func (n session) Read(after int64, limit int, groups map[string]bool) tap.Page {
	s := n.data
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.publishDue()
	shown := s.log.changes[min(s.log.countUntil(after), s.log.shown):s.log.shown]
	page := tap.Page{Deltas: []tap.Delta{}, Through: after, Head: s.log.published, Behind: len(shown), Dropped: s.log.dropped(after), Restores: s.log.restores, Grown: s.log.nextWrite()}
	if s.log.shown < len(s.log.changes) {
		page.Due = s.log.changes[s.log.shown].at
	}
	for _, c := range shown {
		if len(page.Deltas) == limit {
			break
		}
		page.Through = c.row.stamp
		own := strings.ToLower(c.table.model.Typename) + ":" + c.row.id
		wanted := groups[organizationGroup] || groups[own] || groups[strings.ToLower(c.table.model.Key)+":"+c.row.id]
		routes := []string{organizationGroup, own}
		if c.table.model.Subject != nil {
			routes = []string{c.table.subjectGroup(c.row)}
			wanted = groups[routes[0]] && n.caller.sees(c.table, c.row)
		}
		if wanted && n.caller.authorize(c.table, "read") == nil {
			d := &streamDelta{delta: s.showChange(c).Delta, SyncGroups: routes, ProjectID: projectID, CreatedBy: c.row.writer.ID}
			d.ModelName = c.table.model.Typename // however the log spells it
			page.Deltas = append(page.Deltas, d)
		}
	}
	return page
}

// Guess: claims taken over HTTP go too, held or queued, and at once however the socket ended.
func (n session) Leave(opened bool) {
	s, who := n.data, n.caller.actor
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets[who]--
	if s.sockets[who] > 0 {
		return
	}
	delete(s.sockets, who)
	if !opened {
		return
	}
	s.claims.CatchUp()
	s.claims.EndAll(n.caller.owner())
}
