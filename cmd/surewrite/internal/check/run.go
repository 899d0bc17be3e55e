package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// patience is how long one check, or one step of setting up or cleaning up, may take.
const patience = 30 * time.Second

// run sets up a place to work in, runs every probe there, and reports.
func run(ctx context.Context, flags settings, network http.RoundTripper, out, messages io.Writer) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	meter := &meter{next: network, stop: stop}
	client, err := ablo.NewClient(ablo.WithHTTPClient(&http.Client{Transport: meter}))
	if err != nil {
		return err
	}
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(messages, format+"\n", args...) }
	say("This spends at most %d operations.", maxOperations)

	schema, err := client.Schema(ctx)
	if err != nil {
		return fmt.Errorf("reading the schema: %w", err)
	}
	shape, err := chooseShape(schema, flags.model)
	if err != nil {
		return err
	}
	s := &session{client: client, shape: shape, server: strings.TrimSuffix(meter.firstURL(), "v1/schema")}
	if !flags.noBranch {
		scratch := &scratchBranch{owner: client}
		defer func() { err = errors.Join(err, scratch.remove(ctx)) }()
		inBranch, refusal := scratch.open(ctx)
		if refusal != nil {
			say("No scratch branch: %v", refusal)
		} else {
			s.client, s.mode = inBranch, modeBranch
		}
	}
	s.rows = ablo.NewModel[ablo.Fields](s.client, shape.model.Key)
	switch {
	case s.mode == modeBranch:
		say("Working on %s in a scratch branch.", shape.model.Key)
	case flags.write:
		s.mode = modeWrite
		say("Writing rows of %s whose ids start with %s, and deleting them afterwards.", shape.model.Key, namePrefix)
	default:
		s.mode = modeRead
		say("Only reading. With --write it also tests writes, on rows of its own.")
	}

	report := report{Mode: s.mode, Checks: []result{}}
	for _, p := range probes {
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
	if flags.json {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	}
	say("%d hold, %d fail, %d skipped, in %d operations.", report.count(holds), report.count(fails), report.count(skipped), report.Operations)
	if !report.Complete {
		err = errors.Join(err, fmt.Errorf("stopped early: %w", context.Cause(ctx)))
	}
	return errors.Join(err, report.failure(), s.leftBehind)
}

// try runs one probe and removes what it made.
func (s *session) try(ctx context.Context, p probe) result {
	line := result{Name: p.name, Guess: p.guess, Affects: p.affects}
	if p.writes && s.mode == modeRead {
		line.Verdict, line.Seen = skipped, "needs a scratch branch or --write"
		return line
	}
	defer s.cleanUp(ctx)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	line.Verdict, line.Seen = judge(p.run(s, ctx))
	return line
}

// uninterrupted is for steps that must finish after Ctrl-C.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), patience)
}
