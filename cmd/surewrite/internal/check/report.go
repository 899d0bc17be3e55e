package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

type verdict string

const (
	holds   verdict = "holds"
	fails   verdict = "fails"
	skipped verdict = "skipped"
)

// mode says where a run worked.
type mode string

const (
	modeBranch mode = "branch"
	modeWrite  mode = "write"
	modeRead   mode = "read"
)

// storage says what held the rows that a run wrote.
type storage string

const (
	storageHosted   storage = "hosted"
	storageCustomer storage = "customer"
	storageUnknown  storage = "unknown"
	storageNone     storage = "none"
)

var storageNotes = map[storage]string{
	storageHosted:   "Tested a scratch branch on Ablo's storage. That does not test your database: use --write.",
	storageCustomer: "Tested your own database, as its queued receipts show.",
	storageUnknown:  "Tested the key's own branch. No write was queued, so nothing shows that your database is behind it.",
	storageNone:     "Only read, so no storage was tested. Use --write to test your database.",
}

// storageOf tells the storage from the mode, and from whether any receipt said queued.
func storageOf(m mode, queued bool) storage {
	switch {
	case m == modeBranch:
		return storageHosted
	case m == modeRead:
		return storageNone
	case queued:
		return storageCustomer
	}
	return storageUnknown
}

// report is meant to be shared, so it names no model, field, row or key.
type report struct {
	Mode       mode     `json:"mode"`
	Storage    storage  `json:"storage"`
	Note       string   `json:"note"`
	Complete   bool     `json:"complete"`
	Operations int      `json:"operations"`
	Checks     []result `json:"checks"`
}

type result struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"verdict"`
	Safety  bool    `json:"safety"`
	Guess   string  `json:"guess"`
	Seen    string  `json:"seen"`
	Affects string  `json:"affects"`
}

func (r result) print(out io.Writer) error {
	mark := " "
	if r.Safety {
		mark = "*"
	}
	_, err := fmt.Fprintf(out, "%-7s %s %-16s %s [%s]\n", r.Verdict, mark, r.Name, r.Seen, r.Affects)
	return err
}

// printSummary ends the text report.
func (r report) printSummary(out io.Writer) error {
	safety := report{Checks: slices.DeleteFunc(slices.Clone(r.Checks), func(line result) bool { return !line.Safety })}
	_, err := fmt.Fprintf(out, "\n%s, in %d operations.\n* Safety rests on these: %s.\n%s\n", r.tally(), r.Operations, safety.tally(), r.Note)
	return err
}

func (r report) tally() string {
	return fmt.Sprintf("%d hold, %d fail, %d skipped", r.count(holds), r.count(fails), r.count(skipped))
}

func (r report) count(v verdict) (n int) {
	for _, line := range r.Checks {
		if line.Verdict == v {
			n++
		}
	}
	return n
}

func (r report) failure() error {
	switch {
	case r.count(fails) > 0:
		return fmt.Errorf("%d of %d checks failed: do not rely on the calls that they name", r.count(fails), len(r.Checks))
	case slices.ContainsFunc(r.Checks, func(line result) bool { return line.Seen == undecided }):
		return errors.New("some checks could not be decided, as happens when many replies are lost: run it again")
	case r.Complete && r.count(holds) == 0:
		return errors.New("nothing could be checked")
	}
	return nil
}

// finding ends a probe with a verdict. Its text is the probe's own, and never the server's.
type finding struct {
	verdict verdict
	seen    string
}

func (f finding) Error() string { return f.seen }

func broken(format string, args ...any) error { return finding{fails, fmt.Sprintf(format, args...)} }

func untestable(format string, args ...any) error {
	return finding{skipped, fmt.Sprintf(format, args...)}
}

// undecided is what a check has seen if no try of it had a known outcome.
const undecided = "each try ended with an unknown outcome"

// judge turns what a probe returned into a line of the report.
func judge(seen string, err error) (verdict, string) {
	if err == nil {
		return holds, seen
	}
	if found, ok := errors.AsType[finding](err); ok {
		return found.verdict, found.seen
	}
	if errors.Is(err, ablo.ErrOutcomeUnknown) {
		return skipped, undecided
	}
	if isDenied(err) {
		return skipped, "the key may not do this: " + describe(err)
	}
	return fails, "a call ended with " + describe(err)
}

func isDenied(err error) bool {
	refusal, refused := errors.AsType[*ablo.Error](err)
	return refused && refusal.Status == http.StatusForbidden
}

// isRefusal reports whether the server turned a request down for what it asked, and not for who asked.
func isRefusal(err error) bool {
	refusal, refused := errors.AsType[*ablo.Error](err)
	return refused && refusal.Status < http.StatusInternalServerError && !isDenied(err) && !errors.Is(err, ablo.ErrOutcomeUnknown)
}

// wantRefusal returns nil if err is a refusal of the given kind.
func wantRefusal(what string, err, kind error) error {
	switch {
	case err == nil:
		return broken("%s was accepted", what)
	case errors.Is(err, kind):
		return nil
	}
	return err
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,64}$`)

// describe leaves out an error's message, which may quote rows, names or keys.
func describe(err error) string {
	refusal, refused := errors.AsType[*ablo.Error](err)
	switch {
	case refused:
		return fmt.Sprintf("HTTP %d %s", refusal.Status, errorCode.FindString(refusal.Code))
	case errors.Is(err, context.DeadlineExceeded):
		return "no result in time"
	case errors.Is(err, ablo.ErrNotFound):
		return "a missing row"
	}
	return "no usable reply"
}
