package check

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

const managementKeyVariable = "ABLO_MANAGEMENT_KEY"

// scratchBranch is a branch on Ablo's own storage, made for one run. It expires by itself, in case the process is killed.
type scratchBranch struct {
	owner *ablo.Client // has the management key
	id    string
}

// open makes the branch and returns a client for it. Call remove even if it fails.
func (b *scratchBranch) open(ctx context.Context, network ablo.Option) (_ *ablo.Client, err error) {
	// ABLO_BRANCH_ID cannot name a branch that is yet to be made.
	anyBranch := ablo.WithExpectedBranch(os.Getenv("ABLO_PROJECT_ID"), "")
	b.owner, err = ablo.NewClient(network, anyBranch, ablo.WithAPIKey(os.Getenv(managementKeyVariable)))
	if err != nil {
		return nil, err
	}
	// A create that was cut short would leave a branch whose id nobody knows.
	creating, cancel := uninterrupted(ctx)
	defer cancel()
	branch, err := b.owner.Branches.Create(creating, ablo.NewBranch{
		Slug: newName(), Kind: ablo.BranchTest, Storage: ablo.StorageHosted, ExpiresAt: time.Now().Add(time.Hour),
	})
	if err != nil {
		return nil, err
	}
	b.id = branch.ID

	ctx, cancel = context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := b.owner.Branches.WaitReady(ctx, b.id); err != nil {
		return nil, err
	}
	status, err := b.owner.Branches.Status(ctx, b.id)
	if err != nil {
		return nil, err
	}
	if !status.Ready {
		return nil, fmt.Errorf("a new branch is not ready for use: %v", status.Blockers)
	}
	credential, err := b.owner.Branches.MintCredential(ctx, b.id, time.Hour)
	if err != nil {
		return nil, err
	}
	client, err := b.owner.With(ablo.WithAPIKey(credential.APIKey.Reveal()))
	if err != nil {
		return nil, err
	}
	// That a key selects its branch is itself unproven, and every write depends on it.
	identity, err := client.Identity(ctx)
	if err != nil {
		return nil, err
	}
	if identity.BranchID != b.id {
		return nil, errors.New("the new branch's key does not say that it belongs to that branch")
	}
	return client, nil
}

func (b *scratchBranch) remove(ctx context.Context) error {
	if b.id == "" {
		return nil
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	if _, err := b.owner.Branches.Delete(ctx, b.id); err != nil {
		return fmt.Errorf("the scratch branch %s was not removed, and expires within an hour: %w", b.id, err)
	}
	return nil
}
