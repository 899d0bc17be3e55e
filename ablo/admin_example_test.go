package ablo_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func ExampleBranches() {
	ctx, client := context.Background(), ablotest.New().Client(ablo.WithAPIKey(ablotest.ManagementKey))

	branch, err := client.Branches.Create(ctx, ablo.NewBranch{
		Slug: "pr-42", Kind: ablo.BranchTest, Storage: ablo.StorageHosted, ExpiresAt: time.Now().Add(2 * time.Hour),
	})
	if err != nil {
		log.Fatal(err)
	}
	if branch, err = client.Branches.WaitReady(ctx, branch.ID); err != nil {
		log.Fatal(err)
	}
	credential, err := client.Branches.MintCredential(ctx, branch.ID, 2*time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(branch.Slug, branch.State, credential.APIKey)
	// Output: pr-42 ready [redacted]
}

func ExampleWithCredentialSource() {
	admin := ablotest.New().Client()

	worker, err := admin.With(ablo.WithCredentialSource(func(ctx context.Context) (string, time.Time, error) {
		minted, err := admin.Credentials.Mint(ctx, ablo.NewCapability{
			ParticipantID: "worker-1", // the same for every key
			Operations:    []string{"todos.create"},
		})
		return minted.Token.Reveal(), minted.ExpiresAt, err
	}))
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := ablo.NewModel[Todo](worker, "todos").Create(context.Background(), Todo{Status: "open"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipt.Authority.ParticipantID, receipt.Authority.Operations)
	// Output: worker-1 [todos.create todos.read]
}
