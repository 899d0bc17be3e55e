package inspect

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
)

// outcomeReport is what outcome prints.
type outcomeReport struct {
	Key     string `json:"key"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
	// The rest is from the commit's record, if one was found.
	Status     ablo.CommitStatus `json:"status,omitempty"`
	Actor      string            `json:"actor,omitempty"`
	At         time.Time         `json:"at,omitzero"`
	Operations []operation       `json:"operations,omitempty"`
}

type operation struct {
	Action string `json:"action"`
	Model  string `json:"model"`
	ID     string `json:"id"`
}

var outcomeNames = map[ablo.Outcome]string{
	ablo.Applied: "applied", ablo.PartlyApplied: "partly applied", ablo.NotApplied: "not applied", ablo.Unknown: "unknown",
}

var errUnknown = errors.New("the outcome is still unknown")

func outcomeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "outcome KEY",
		Short: "Say what became of the write under an idempotency key",
		Long: `Outcome reads the commit's record, and sends nothing again. It waits about 30 seconds for a
write that is still queued, and exits with 1 if the outcome is unknown.

An unknown outcome may come with a commit. If that is another participant's, it may be other
work under the same key, so compare its writer and rows with the job's. If it was rejected,
that attempt was not applied, but another copy of it still may be.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return outcome(cmd, args[0], asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func outcome(cmd *cobra.Command, key string, asJSON bool) error {
	client, err := ablo.NewClient()
	if err != nil {
		return err
	}
	record, verdict := client.Commits.Settle(cmd.Context(), key)
	report := reportOf(key, record, verdict)
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		err = report.printText(cmd.OutOrStdout())
	}
	if err == nil && ablo.OutcomeOf(verdict) == ablo.Unknown {
		return errUnknown
	}
	return err
}

func reportOf(key string, record ablo.CommitRecord, verdict error) outcomeReport {
	report := outcomeReport{Key: key, Outcome: outcomeNames[ablo.OutcomeOf(verdict)], Status: record.Status, At: record.StatusAt}
	if unknown, ok := errors.AsType[*ablo.UnknownOutcomeError](verdict); ok {
		verdict = unknown.Err
	}
	if verdict != nil {
		report.Reason = verdict.Error()
	}
	if record.Actor.ID != "" {
		report.Actor = string(record.Actor.Kind) + ":" + record.Actor.ID
	}
	for _, op := range record.Operations {
		report.Operations = append(report.Operations, operation{strings.ToLower(string(op.Action)), op.Model, op.ID})
	}
	return report
}

func (r outcomeReport) printText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintln(&text, "Outcome:", r.Outcome)
	if r.Reason != "" {
		fmt.Fprintln(&text, "Reason: ", plain(r.Reason))
	}
	if r.Status != "" {
		fmt.Fprintf(&text, "Commit:  %s at %s, by %s\n", plain(string(r.Status)), timeText(r.At), plain(r.Actor))
	}
	for _, op := range r.Operations {
		fmt.Fprintln(&text, "        ", plain(op.Action), plain(op.Model), plain(op.ID))
	}
	_, err := io.WriteString(w, text.String())
	return err
}
