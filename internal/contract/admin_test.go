package contract

import (
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var adminScenarios = []scenario{
	{
		name:   "a branch's life",
		server: []ablotest.Option{ablotest.WithSlowProvisioning(time.Second)},
		shows:  []string{"createBranch 201", "getBranchStatus 200", "getBranch 200", "listBranches 200", "mintBranchCredential 201", "deleteBranch 200", "getBranch 404"},
		run: func(t *testing.T, w *world) {
			manager, err := w.client.With(ablo.WithAPIKey(ablotest.ManagementKey))
			must(t, err)
			branches := manager.Branches
			branch, err := branches.Create(w.ctx, ablo.NewBranch{Slug: "pr-7", Name: "Seven", Kind: ablo.BranchTest, Storage: ablo.StorageHosted, ExpiresAt: time.Now().Add(time.Hour).In(zones[1])})
			must(t, err)
			must(t, errOf(branches.Status(w.ctx, branch.ID)))
			must(t, errOf(branches.WaitReady(w.ctx, branch.ID)))
			for _, err := range branches.All(w.ctx) {
				must(t, err)
			}
			must(t, errOf(branches.MintCredential(w.ctx, branch.ID, time.Hour)))
			must(t, errOf(branches.Delete(w.ctx, branch.ID)))
			mustBe(t, errOf(branches.Get(w.ctx, "br_none")), ablo.ErrNotFound)
		},
	},
	{
		name:  "a capability's life",
		shows: []string{"mintCapability 201", "getCapability 200", "rotateCapability 201", "revokeCapability 200", "getCapability 404"},
		run: func(t *testing.T, w *world) {
			keys := w.client.Credentials
			minted, err := keys.Mint(w.ctx, ablo.NewCapability{Operations: []string{"tasks.read"}, SyncGroups: []string{"team:7"}, UserMeta: ablo.Fields{"a": 1}})
			must(t, err)
			must(t, errOf(keys.Get(w.ctx, minted.CapabilityID)))
			rotated, err := keys.Rotate(w.ctx, minted.CapabilityID, ablo.Rotation{Grace: time.Minute, TTL: time.Hour})
			must(t, err)
			rotated, err = keys.Rotate(w.ctx, rotated.CapabilityID, ablo.Rotation{NoGrace: true})
			must(t, err)
			must(t, errOf(keys.Revoke(w.ctx, rotated.CapabilityID)))
			mustBe(t, errOf(keys.Get(w.ctx, "cap_none")), ablo.ErrNotFound)
		},
	},
	{
		name:  "ephemeral keys",
		shows: []string{"mintEphemeralKey 201"},
		run: func(t *testing.T, w *world) {
			for _, key := range []ablo.NewEphemeralKey{
				{UserID: "u1", TeamIDs: []string{"7"}, Operations: []string{"tasks.update"}, TTL: time.Minute},
				{UserID: "u1", EveryModel: []string{"read"}},
				{UserID: "u1", ControlPlaneOnly: true, Operations: []string{}, SyncGroups: []string{"default"}},
			} {
				must(t, errOf(w.client.Credentials.MintEphemeral(w.ctx, key)))
			}
		},
	},
}
