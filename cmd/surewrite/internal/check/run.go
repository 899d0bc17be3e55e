package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// patience is how long one check, or one step of setting up or cleaning up, may take.
// A check may wait for several queued writes in turn.
const patience = 2 * time.Minute

// maxTries is how often a check may end with an unknown outcome before it is left undecided. A lost reply says nothing of a guess.
const maxTries = 4

// run sets up a place to work in, runs the chosen probes there, and reports.
func run(ctx context.Context, flags settings, network http.RoundTripper, chosen []probe, out, messages io.Writer) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	meter := &meter{next: network, stop: stop, keys: map[string]bool{}}
	metered := ablo.WithHTTPClient(&http.Client{Transport: meter})
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(messages, format+"\n", args...) }
	say("This spends at most %d operations.", maxOperations)

	s := &session{mode: modeOf(flags)}
	if s.mode == modeBranch {
		scratch := &scratchBranch{}
		defer func() { err = errors.Join(err, scratch.remove(ctx)) }()
		if s.client, err = scratch.open(ctx, metered); err != nil {
			return fmt.Errorf("making a scratch branch with %s, which must be an mk_ key (--write and --no-branch need none): %w", managementKeyVariable, err)
		}
	} else if s.client, err = dataClient(metered); err != nil {
		return err
	}
	schema, err := s.client.Schema(ctx)
	if err != nil {
		return fmt.Errorf("reading the schema: %w", err)
	}
	if s.shape, err = chooseShape(schema, flags.model); err != nil {
		return err
	}
	s.server, s.rows = meter.serverURL(), ablo.NewModel[ablo.Fields](s.client, s.shape.model.Key)
	switch s.mode {
	case modeBranch:
		say("Working on %s in a scratch branch.", s.shape.model.Key)
	case modeWrite:
		say("Writing rows of %s whose ids start with %s, and deleting them afterwards.", s.shape.model.Key, idPrefix)
	case modeRead:
		say("Only reading. To test writes, give --write, or set %s for a scratch branch.", managementKeyVariable)
	}

	report := report{Mode: s.mode, Checks: []result{}}
	for _, p := range chosen {
		line := s.try(ctx, p)
		if ctx.Err() != nil {
			break
		}
		report.Checks = append(report.Checks, line)
		if !flags.json {
			err = errors.Join(err, line.print(out))
		}
	}
	report.Complete, report.Operations = ctx.Err() == nil, meter.operations()
	report.Storage = storageOf(s.mode, s.sawQueued.Load())
	report.Note = storageNotes[report.Storage]
	if flags.json {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		err = errors.Join(err, report.printSummary(out))
	}
	if !report.Complete {
		err = errors.Join(err, fmt.Errorf("stopped early: %w", context.Cause(ctx)))
	}
	return errors.Join(err, report.failure(), s.leftBehind)
}

func modeOf(flags settings) mode {
	switch {
	case flags.write:
		return modeWrite
	case !flags.noBranch && os.Getenv(managementKeyVariable) != "":
		return modeBranch
	}
	return modeRead
}

// dataClient returns a client for the branch of ABLO_API_KEY.
func dataClient(network ablo.Option) (*ablo.Client, error) {
	if strings.HasPrefix(os.Getenv("ABLO_API_KEY"), "mk_") {
		return nil, fmt.Errorf("ABLO_API_KEY holds a management key, which cannot touch data: put it in %s", managementKeyVariable)
	}
	return ablo.NewClient(network)
}

// try runs one probe and removes what it made.
func (s *session) try(ctx context.Context, p probe) result {
	line := result{Name: p.name, Safety: p.safety, Guess: p.guess, Affects: p.affects}
	if p.writes && s.mode == modeRead {
		line.Verdict, line.Seen = skipped, "needs a scratch branch or --write"
		return line
	}
	seen, err := s.tryOnce(ctx, p)
	for tries := 1; tries < maxTries && errors.Is(err, ablo.ErrOutcomeUnknown) && ctx.Err() == nil; tries++ {
		seen, err = s.tryOnce(ctx, p)
	}
	line.Verdict, line.Seen = judge(seen, err)
	return line
}

func (s *session) tryOnce(ctx context.Context, p probe) (seen string, err error) {
	defer s.cleanUp(ctx)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return p.run(s, ctx)
}

// uninterrupted is for steps that must finish after Ctrl-C.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), patience)
}
