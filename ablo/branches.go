package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

type (
	// Branch is an isolated copy of a project: ID, Slug, Name, Kind, State,
	// Origin, Root, ParentBranchID, ProjectID, CreatedAt, ExpiresAt and DeletedAt.
	Branch = api.Branch
	// BranchStatus says whether a branch is Ready for use and lists its Blockers,
	// with its Branch, Schema, Storage and DataSource.
	BranchStatus = api.BranchStatus
	// BranchCredential is an APIKey bound to one branch, with its BranchID and ExpiresAt.
	BranchCredential = api.BranchCredential
)

// NewBranch describes a branch to create. Only Slug is required.
type NewBranch struct {
	// ExpiresAt is an instant, so that a repeat under one idempotency key can be the same request.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Kind is [BranchDev], [BranchPreview], [BranchTest] or [BranchLongLived].
	Kind api.BranchKind `json:"kind,omitempty"`
	// Name has at most 200 characters.
	Name string `json:"name,omitempty"`
	// Origin is where the first rows come from: "empty", "source_snapshot" or "coordinated_fork".
	Origin api.BranchOrigin `json:"origin,omitempty"`
	// ParentBranchID is the parent's id, which is not its slug.
	ParentBranchID string `json:"parent_branch_id,omitempty"`
	// Slug is 1 to 40 lower-case letters, digits and inner hyphens.
	Slug string `json:"slug"`
	// Storage is [StorageCustomer], the default, or [StorageHosted].
	Storage api.BranchHosting `json:"storage,omitempty"`
}

// The kinds of branch.
const (
	BranchDev       = api.BranchKindDev
	BranchPreview   = api.BranchKindPreview
	BranchTest      = api.BranchKindTest
	BranchLongLived = api.BranchKindLongLived
)

// Where a branch keeps its rows.
const (
	// StorageHosted is Ablo's own storage. It is for a branch of kind [BranchTest] that expires within 24 hours.
	StorageHosted = api.BranchHostingHosted
	// StorageCustomer is the default. The branch holds no data until you connect a database to it.
	StorageCustomer = api.BranchHostingCustomer
)

// The states of a branch.
const (
	BranchProvisioning = api.BranchStateProvisioning
	BranchReady        = api.BranchStateReady
	BranchFailed       = api.BranchStateFailed
	BranchDeleting     = api.BranchStateDeleting
	BranchDeleted      = api.BranchStateDeleted
)

const (
	maxBranchNameLength = 200
	maxBranchPage       = 100
	maxBranchKeyLife    = 168 * time.Hour
)

var slugPattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)

// Branches manages the branches of the key's project. It needs a management key
// (mk_), which cannot read or write rows.
type Branches struct{ client *Client }

// Create makes a branch, once for each idempotency key. It may still be
// provisioning: see [Branches.WaitReady]. Without [StorageHosted], it holds no
// data until a database is connected to it.
//
// A new branch starts with its parent's schema. To repeat the call under your own key, give the same
// ExpiresAt. Using that key for a different branch gives an unknown outcome, because Ablo answers as if
// the first request were still running.
func (s Branches) Create(ctx context.Context, branch NewBranch, opts ...WriteOption) (Branch, error) {
	o := collect(opts)
	branch.ExpiresAt = branch.ExpiresAt.UTC() // Ablo refuses any other offset
	o.Refuse(checkNewBranch(branch))
	if o.ReadAt != nil || len(o.Reads)+len(o.Track) > 0 {
		o.Refuse(errors.New("creating a branch takes no guard"))
	}
	return s.one(ctx, built(api.NewCreateBranchRequest(s.client.pipe.Server(), nil, api.BranchRequest(branch))), &o)
}

func checkNewBranch(b NewBranch) error {
	if !slugPattern.MatchString(b.Slug) {
		return fmt.Errorf("the slug %.50q is not 1 to 40 lower-case letters, digits and inner hyphens", b.Slug)
	}
	if n := utf8.RuneCountInString(b.Name); n > maxBranchNameLength {
		return fmt.Errorf("a branch's name has at most %d characters, not %d", maxBranchNameLength, n)
	}
	if year := b.ExpiresAt.Year(); year < 0 || year > 9999 {
		return fmt.Errorf("the branch's ExpiresAt is in the year %d, which is not 0 to 9999", year)
	}
	return cmp.Or(
		checkText("branch's Name", b.Name), checkText("branch's ParentBranchID", b.ParentBranchID),
		checkChoice("branch's Kind", b.Kind, "dev, preview, test or long_lived"),
		checkChoice("branch's Origin", b.Origin, "empty, source_snapshot or coordinated_fork"),
		checkChoice("branch's Storage", b.Storage, "customer or hosted"),
	)
}

// Get returns a branch by its id, which is not its slug.
func (s Branches) Get(ctx context.Context, id string, opts ...CallOption) (Branch, error) {
	o := collect(opts)
	return s.one(ctx, built(api.NewGetBranchRequest(s.client.pipe.Server(), id)).Checking("branch id", id), &o)
}

// Delete removes a branch other than the root, and revokes its credentials.
func (s Branches) Delete(ctx context.Context, id string, opts ...CallOption) (Branch, error) {
	o := collect(opts)
	return s.one(ctx, built(api.NewDeleteBranchRequest(s.client.pipe.Server(), id)).Checking("branch id", id), &o)
}

func (s Branches) one(ctx context.Context, req request, o *options) (Branch, error) {
	branch, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(b *Branch) bool { return b.ID != "" })
	return branch, err
}

// All ranges over the root and every live branch. An error ends the loop.
func (s Branches) All(ctx context.Context, opts ...CallOption) iter.Seq2[Branch, error] {
	o := collect(opts)
	pages := paging.Pages(ctx, "", func(ctx context.Context, cursor string) ([]Branch, paging.Link, error) {
		req := built(api.NewListBranchesRequest(s.client.pipe.Server(), &api.ListBranchesParams{
			Limit: new(api.Limit(maxBranchPage)), Cursor: optional(cursor),
		}))
		page, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(p *api.BranchPage) bool { return p.Data != nil })
		return page.Data, paging.Link{Next: page.NextCursor, More: page.HasMore}, err
	})
	return paging.Items(pages, func(page []Branch) []Branch { return page })
}

// Status reports what, if anything, keeps a branch from use.
func (s Branches) Status(ctx context.Context, id string, opts ...CallOption) (BranchStatus, error) {
	o := collect(opts)
	req := built(api.NewGetBranchStatusRequest(s.client.pipe.Server(), id)).Checking("branch id", id)
	status, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(s *BranchStatus) bool { return s.Branch.ID != "" })
	return status, err
}

// WaitReady polls a branch until its state is ready or ctx ends. A branch that
// has failed or been deleted is returned with an error. A ready branch may
// still lack a schema or a database, which waiting does not cure: see [Branches.Status].
func (s Branches) WaitReady(ctx context.Context, id string, opts ...CallOption) (Branch, error) {
	waits := pipeline.Backoff{Min: 100 * time.Millisecond, Max: 2 * time.Second}
	for {
		branch, err := s.Get(ctx, id, opts...)
		switch {
		case err != nil, branch.State == BranchReady:
			return branch, err
		case branch.State == BranchFailed, branch.State == BranchDeleting, branch.State == BranchDeleted:
			return branch, fmt.Errorf("ablo: branch %q will not become ready: its state is %q", id, branch.State)
		}
		if err := pipeline.Sleep(ctx, waits.Next()); err != nil {
			return branch, fmt.Errorf("ablo: branch %q is still %q: %w", id, branch.State, err)
		}
	}
}

// MintCredential makes a key for one branch. ttl is 1 to 168 whole hours, or
// zero for the server's default. A mint that may have run is never resent.
func (s Branches) MintCredential(ctx context.Context, id string, ttl time.Duration, opts ...CallOption) (BranchCredential, error) {
	o := collect(opts)
	if ttl < 0 || ttl > maxBranchKeyLife || ttl%time.Hour != 0 {
		o.Refuse(fmt.Errorf("a branch credential lasts 1 to %.0f whole hours, not %v", maxBranchKeyLife.Hours(), ttl))
	}
	req := built(api.NewMintBranchCredentialRequest(s.client.pipe.Server(), id, api.BranchCredentialRequest{TTLHours: int64(ttl / time.Hour)}))
	return issue(ctx, s.client, req.Checking("branch id", id), &o, lostMintAdvice, func(c *BranchCredential) Secret { return c.APIKey })
}
