package ablotest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	maxBranchName = 200
	maxHostedLife = 24 * time.Hour
)

// WithSlowProvisioning keeps each new branch in the state "provisioning" for d.
func WithSlowProvisioning(d time.Duration) Option { return func(c *config) { c.provisioning = d } }

type branchRequest struct {
	Slug      string     `json:"slug"`
	Name      *string    `json:"name"`
	ParentID  *string    `json:"parent_branch_id"`
	Kind      string     `json:"kind"`
	Origin    string     `json:"origin"`
	Storage   string     `json:"storage"`
	ExpiresAt *time.Time `json:"expires_at"`
}

type branch struct {
	branchRequest
	id                 string
	createdAt, readyAt time.Time
	endsAt             time.Time // by deletion or expiry; zero if neither
	request            fingerprint
	data               *Server // nil on the root
}

func (b *branch) gone() bool { return !b.endsAt.IsZero() && !time.Now().Before(b.endsAt) }

func (b *branch) state() string {
	switch {
	case b.gone():
		return "deleted"
	case time.Now().Before(b.readyAt):
		return "provisioning"
	}
	return "ready"
}

type branchBook struct {
	inOrder []*branch
	byID    map[string]*branch
	bySlug  map[string]*branch
	byKey   map[scopedKey]*branch
}

func (s *Server) branches() *branchBook {
	book := &s.branchBook
	if book.byID == nil {
		*book = branchBook{byID: map[string]*branch{}, bySlug: map[string]*branch{}, byKey: map[scopedKey]*branch{}}
		book.add(&branch{id: rootBranchID, createdAt: time.Now(), branchRequest: branchRequest{Slug: "production", Kind: "long_lived", Origin: "empty"}})
	}
	return book
}

func (k *branchBook) add(b *branch) {
	k.inOrder, k.byID[b.id], k.bySlug[b.Slug] = append(k.inOrder, b), b, b
}

// Guess: the code for other keys is not published.
func forManagers(handle handler) handler {
	return func(s *Server, c *call) (any, *refusal) {
		if c.caller.keyPrefix != "mk" {
			return nil, refuse(http.StatusForbidden, "branch_scope_denied", "Only a management key (mk_) has branch:manage.")
		}
		return handle(s, c)
	}
}

// hasStorage is true of the root, which may be given as nil, and of hosted branches.
func (b *branch) hasStorage() bool { return b == nil || b.id == rootBranchID || b.Storage == "hosted" }

// onData serves a route that reads or writes a branch's storage.
// Guess: the log and commit records count as storage, and claims do not.
func onData(handle handler) handler {
	return notForManagers(func(s *Server, c *call) (any, *refusal) {
		if !c.caller.branch.hasStorage() {
			return nil, refuse(http.StatusNotFound, "no_data_source_registered", "The branch has no data source.")
		}
		return handle(s, c)
	})
}

// Guess: the code is not published, nor whether a management key may read the schema.
func notForManagers(handle handler) handler {
	return func(s *Server, c *call) (any, *refusal) {
		if c.caller.keyPrefix == "mk" {
			return nil, refuse(http.StatusForbidden, "capability_scope_denied", "A management key has no access to data.")
		}
		return handle(s, c)
	}
}

func onBranch(handle func(*Server, *call, *branch) (any, *refusal)) handler {
	return forManagers(func(s *Server, c *call) (any, *refusal) {
		b := s.branches().byID[c.PathValue("id")]
		if b == nil {
			return nil, noBranch(c.PathValue("id"))
		}
		return handle(s, c, b)
	})
}

func noBranch(id string) *refusal {
	return refuse(http.StatusNotFound, "entity_not_found", "There is no branch %q.", id)
}

func (s *Server) viewBranch(b *branch) object {
	view := object{
		"object": "branch", "id": b.id, "project_id": projectID, "parent_branch_id": b.ParentID, "slug": b.Slug, "name": b.Name,
		"kind": b.Kind, "state": b.state(), "origin": b.Origin, "root": b.id == rootBranchID,
		"expires_at": b.ExpiresAt, "created_at": s.clock.iso(b.createdAt), "deleted_at": nil,
	}
	if b.gone() {
		view["deleted_at"] = s.clock.iso(b.endsAt)
	}
	return view
}

func (s *Server) createBranch(c *call) (any, *refusal) {
	c.status = http.StatusCreated
	book, key, now := s.branches(), scopedKey{c.caller.actor, c.Header.Get("Idempotency-Key")}, time.Now()
	if earlier := book.byKey[key]; key.key != "" && earlier != nil && now.Sub(earlier.createdAt) < keyRetention {
		if earlier.request != c.fingerprint() {
			return nil, keyConflict()
		}
		return s.viewBranch(earlier), nil
	}
	body := branchRequest{Kind: "dev", Origin: "empty", Storage: "customer"}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	var spelled struct {
		ExpiresAt string `json:"expires_at"`
	}
	_ = c.decode(&spelled) // it decoded above, where Z and +00:00 became the same time
	body.ParentID = cmp.Or(body.ParentID, new(rootBranchID))
	parent, namesake := book.byID[*body.ParentID], book.bySlug[body.Slug]
	switch {
	case utf8.RuneCountInString(key.key) > maxKeyLength:
		return nil, invalid("idempotency_key_too_long", "Idempotency-Key", "The key is too long.")
	case !isSlug(body.Slug):
		return nil, invalid("invalid_body", "slug", "A slug has 1 to 40 lower-case letters, digits and inner hyphens.")
	case !slices.Contains([]string{"dev", "preview", "test", "long_lived"}, body.Kind):
		return nil, invalid("invalid_body", "kind", "%q is no kind of branch.", body.Kind)
	case !slices.Contains([]string{"empty", "source_snapshot", "coordinated_fork"}, body.Origin):
		return nil, invalid("invalid_body", "origin", "%q is no origin of a branch.", body.Origin)
	case body.Name != nil && utf8.RuneCountInString(*body.Name) > maxBranchName:
		return nil, invalid("invalid_body", "name", "A name has at most %d characters.", maxBranchName)
	case body.ExpiresAt != nil && !strings.HasSuffix(spelled.ExpiresAt, "Z"):
		return nil, invalid("invalid_body", "expires_at", "expires_at is a time in UTC that ends in Z.")
	case body.Storage != "customer" && body.Storage != "hosted":
		return nil, invalid("invalid_body", "storage", "storage is customer or hosted.")
	case body.Storage == "hosted" && (body.Kind != "test" || body.ExpiresAt == nil || body.ExpiresAt.Sub(s.clock.reads(now)) > maxHostedLife):
		return nil, invalid("invalid_body", "storage", "Hosted storage is for a branch of kind test that expires within 24 hours.")
	case parent == nil || parent.gone():
		return nil, noBranch(*body.ParentID)
	case namesake != nil && !namesake.gone(): // Guess: the code is not published.
		return nil, refuse(http.StatusConflict, "entity_already_exists", "The slug %q is in use.", body.Slug)
	}
	made := &branch{branchRequest: body, id: s.newID("br_"), createdAt: now, readyAt: now.Add(s.config.provisioning), request: c.fingerprint()}
	if body.ExpiresAt != nil {
		made.endsAt = now.Add(s.clock.lasts(body.ExpiresAt.Sub(s.clock.reads(now))))
	}
	made.data = s.emptyBranch(false) // Guess: no origin copies rows.
	made.data.inheritSchema(cmp.Or(parent.data, s))
	book.add(made)
	book.byKey[key] = made
	return s.viewBranch(made), nil
}

func isSlug(s string) bool {
	return s != "" && len(s) <= 40 && strings.Trim(s, "-") == s && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func (s *Server) listBranches(c *call) (any, *refusal) {
	query, all := c.URL.Query(), s.branches().inOrder
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "20"))
	if err != nil || limit < 1 || limit > 100 {
		return nil, invalid("invalid_request", "limit", "limit is not 1 to 100.")
	}
	from, err := strconv.Atoi(cmp.Or(query.Get("cursor"), query.Get("starting_after"), "0"))
	if err != nil || from < 0 || from > len(all) {
		return nil, invalid("invalid_request", "cursor", "The cursor is not from this list.")
	}
	data, next := []object{}, (*string)(nil)
	for i, b := range all[from:] {
		if b.gone() {
			continue
		}
		if len(data) == limit {
			next = new(strconv.Itoa(from + i))
			break
		}
		data = append(data, s.viewBranch(b))
	}
	return object{"object": "list", "data": data, "has_more": next != nil, "next_cursor": next}, nil
}

// Guess: deleting twice succeeds twice, and the root's refusal is not published.
func (s *Server) deleteBranch(_ *call, b *branch) (any, *refusal) {
	if b.id == rootBranchID {
		return nil, refuse(http.StatusForbidden, "forbidden", "The root branch cannot be deleted.")
	}
	if !b.gone() {
		b.endsAt = time.Now()
	}
	return s.viewBranch(b), nil
}

func (s *Server) branchStatus(_ *call, b *branch) (any, *refusal) {
	blockers := []object{}
	if state := b.state(); state != "ready" {
		blockers = append(blockers, object{"code": "branch_not_ready", "problem": "The branch is " + state + ".", "fix": "Wait for it, or create another."})
	}
	storage := object{"kind": "internal", "implementation": "log"}
	if b.id == rootBranchID && s.connected {
		storage = object{"kind": "customer", "transport": "direct", "status": "active"}
	}
	if !b.hasStorage() {
		storage = object{"kind": "unbound"}
		blockers = append(blockers, object{"code": "data_source_not_ready", "problem": "The branch has no storage.", "fix": "Connect a database, or create a hosted branch."})
	}
	return object{
		"object": "branch_status", "branch": s.viewBranch(b), "ready": len(blockers) == 0, "blockers": blockers,
		"storage": storage, "data_source": nil,
		"schema": object{"active": true, "version": 1, "hash": nil, "parent_compatibility": "same", "changes": 0, "warnings": 0, "blockers": 0},
	}, nil
}

// Guess: the default life, and that each credential is a participant of its own.
func (s *Server) mintBranchCredential(c *call, b *branch) (any, *refusal) {
	body := struct {
		TTLHours int64 `json:"ttl_hours"`
	}{8}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	if body.TTLHours < 1 || body.TTLHours > 168 {
		return nil, invalid("invalid_body", "ttl_hours", "ttl_hours is not 1 to 168.")
	}
	if b.gone() {
		return nil, noBranch(b.id)
	}
	holder := participant{actor: actor{"system", s.newID("key_")}, keyPrefix: "sk", syncGroups: []string{"org:" + organizationID}, operations: []string{}}
	if b.id != rootBranchID {
		holder.branch = b
	}
	key, token := s.mint(holder, time.Duration(body.TTLHours)*time.Hour)
	c.status = http.StatusCreated
	return object{"object": "branch_credential", "branch_id": b.id, "api_key": token, "expires_at": s.clock.iso(key.expiresAt)}, nil
}
