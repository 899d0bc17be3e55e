package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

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

// report is meant to be shared, so it names no model, field, row or key.
type report struct {
	Mode       mode     `json:"mode"`
	Complete   bool     `json:"complete"`
	Operations int      `json:"operations"`
	Checks     []result `json:"checks"`
}

type result struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"verdict"`
	Guess   string  `json:"guess"`
	Seen    string  `json:"seen"`
	Affects string  `json:"affects"`
}

func (r result) print(out io.Writer) error {
	_, err := fmt.Fprintf(out, "%-7s  %-16s %s [%s]\n", r.Verdict, r.Name, r.Seen, r.Affects)
	return err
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

// judge turns what a probe returned into a line of the report.
func judge(seen string, err error) (verdict, string) {
	if err == nil {
		return holds, seen
	}
	if found, ok := errors.AsType[finding](err); ok {
		return found.verdict, found.seen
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
		return fmt.Sprintf("no result in %v", patience)
	case errors.Is(err, ablo.ErrOutcomeUnknown):
		return "an unknown outcome"
	case errors.Is(err, ablo.ErrNotFound):
		return "a missing row"
	}
	return "no usable reply"
}
