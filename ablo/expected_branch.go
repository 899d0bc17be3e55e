package ablo

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// WithExpectedBranch has the client refuse every write, claim and mint with
// [ErrInvalid] unless its key belongs to this project and branch. It asks the
// server once for each key, before the first of them.
//
// The defaults are ABLO_PROJECT_ID and ABLO_BRANCH_ID. An empty id matches any.
// A management key is held only to the project.
func WithExpectedBranch(projectID, branchID string) Option {
	return func(s *settings) error {
		s.expected = homeAt(projectID, branchID)
		return nil
	}
}

// home is where a key belongs.
type home struct{ project, branch string }

func homeAt(project, branch string) home {
	return home{strings.TrimSpace(project), strings.TrimSpace(branch)}
}

func homeFromEnvironment() home {
	return homeAt(os.Getenv("ABLO_PROJECT_ID"), os.Getenv("ABLO_BRANCH_ID"))
}

// keyHome remembers what the server said of one key.
type keyHome struct {
	turn  chan struct{} // a lock that a context can give up on
	known atomic.Pointer[home]
}

func (k *keyHome) find(ctx context.Context, pipe *pipeline.Pipeline) (home, error) {
	if known := k.known.Load(); known != nil {
		return *known, nil
	}
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return home{}, pipeline.ContextError(ctx)
	}
	if k.known.Load() == nil {
		who, _, err := fetchIdentity(ctx, pipe, &pipeline.Options{Prompt: true})
		if err != nil {
			return home{}, fmt.Errorf("ask which project and branch the key belongs to: %w", err)
		}
		k.known.Store(&home{who.ProjectID, who.BranchID})
	}
	return *k.known.Load(), nil
}

// guard returns pipe with a check, before each write, that its key belongs at
// want. Keys that it mints belong where it does, so they need no check of their own.
func (want home) guard(pipe *pipeline.Pipeline, homes *pipeline.PerKey[keyHome]) *pipeline.Pipeline {
	if want == (home{}) {
		return pipe
	}
	key := homes.For(pipe, func() *keyHome { return &keyHome{turn: make(chan struct{}, 1)} })
	return pipe.CheckingWrites(fmt.Sprintf("%q", want), func(ctx context.Context) error {
		got, err := key.find(ctx, pipe)
		if err != nil {
			return err
		}
		if want.project != "" && got.project != want.project {
			return elsewhere("project", "ABLO_PROJECT_ID", got.project)
		}
		if want.branch == "" || got.branch == want.branch {
			return nil
		}
		// A management key writes no rows, and serves all branches of its project.
		if manages, err := pipe.Config().Credential.HasPrefix(ctx, "mk_"); manages || err != nil {
			return err
		}
		return elsewhere("branch", "ABLO_BRANCH_ID", got.branch)
	})
}

// elsewhere does not quote the expected id, since a key may have been pasted in its place.
func elsewhere(what, variable, got string) error {
	return pipeline.Invalid(fmt.Errorf("the key belongs to %s %.100q, which is not the one that %s or WithExpectedBranch names: use that %[1]s's key", what, got, variable))
}
