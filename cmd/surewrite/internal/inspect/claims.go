package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// claimLine is what claims prints for a holder or a waiter.
type claimLine struct {
	ID          string    `json:"id"`
	State       string    `json:"state"`
	Actor       string    `json:"actor"`
	Fields      []string  `json:"fields,omitempty"`
	Description string    `json:"description,omitempty"`
	Since       time.Time `json:"since,omitzero"`
	ExpiresAt   time.Time `json:"expiresAt,omitzero"`
	ClaimID     string    `json:"claimId"`
}

type claimsFlags struct {
	id            string
	since, asJSON bool
}

func claimsCommand() *cobra.Command {
	var flags claimsFlags
	cmd := &cobra.Command{
		Use:   "claims MODEL",
		Short: "List who holds a model's rows, and who waits for them",
		Long: `Claims lists each claimed row's holders, and then its waiters in their order.

Ablo tells a claim's age only to a rival. So --since tries to claim each held row without
waiting, and at once releases a row that has just come free. Without it, claims only reads.`,
		Example: `  surewrite claims tasks
  surewrite claims tasks --id t1 --since`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return claims(cmd, args[0], flags) },
	}
	cmd.Flags().StringVar(&flags.id, "id", "", "list only this row's claims")
	cmd.Flags().BoolVar(&flags.since, "since", false, "also find out since when each row is held")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print one JSON object for each claim")
	return cmd
}

func claims(cmd *cobra.Command, model string, flags claimsFlags) error {
	if err := checkTarget(cmd, model, flags.id); err != nil {
		return err
	}
	client, err := ablo.NewClient()
	if err != nil {
		return err
	}
	rows := ablo.NewModel[ablo.Fields](client, model)
	lines, err := listClaims(cmd.Context(), rows, flags)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		// A mistyped model has no claims either. Only a read tells it from a real one.
		if _, err := rows.List(cmd.Context(), ablo.Query{PageSize: 1}); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "This key sees no claims.")
		return nil
	}
	if !flags.asJSON {
		return printClaims(cmd.OutOrStdout(), lines)
	}
	for _, line := range lines {
		if err := printJSON(cmd.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}

// listClaims asks row by row, because Ablo lists waiters only for one row.
func listClaims(ctx context.Context, model *ablo.Model[ablo.Fields], flags claimsFlags) ([]claimLine, error) {
	ids := []string{flags.id}
	if flags.id == "" {
		held, err := model.Client().Claims.List(ctx, ablo.ClaimQuery{Model: model.Name()})
		if err != nil {
			return nil, err
		}
		rows := map[string]bool{}
		for _, claim := range held {
			rows[claim.Target.ID] = true
		}
		ids = slices.Sorted(maps.Keys(rows))
	}
	var lines []claimLine
	for _, id := range ids {
		line, err := model.Client().Claims.List(ctx, ablo.ClaimQuery{Model: model.Name(), RowID: id})
		if err != nil {
			return nil, err
		}
		for _, claim := range line {
			shown := lineOf(claim)
			if flags.since && claim.Status != api.ClaimStatusQueued {
				if shown.Since, err = heldSince(ctx, model, shown); err != nil {
					return nil, fmt.Errorf("--since could not try to claim row %q: %w", id, err)
				}
			}
			lines = append(lines, shown)
		}
	}
	return lines, nil
}

func lineOf(claim ablo.ClaimInfo) claimLine {
	line := claimLine{
		ID: claim.Target.ID, State: "holds", Actor: claim.Actor, Fields: claim.Target.Fields,
		Description: claim.Description, ExpiresAt: fromMillis(claim.ExpiresAt), ClaimID: claim.ID,
	}
	if claim.Status == api.ClaimStatusQueued {
		line.State = "waits"
	}
	if kind := string(claim.ParticipantKind) + ":"; kind != ":" && !strings.HasPrefix(line.Actor, kind) {
		line.Actor = kind + line.Actor // as the log spells it
	}
	if field := cmp.Or(claim.Target.Field, claim.Field); field != "" && len(line.Fields) == 0 {
		line.Fields = []string{field}
	}
	return line
}

// heldSince reads when a claim was made from the refusal of a rival claim. It is zero if the refusal does not say.
func heldSince(ctx context.Context, model *ablo.Model[ablo.Fields], holder claimLine) (time.Time, error) {
	opts := []ablo.ClaimOption{ablo.Description("surewrite claims --since")}
	if len(holder.Fields) > 0 {
		opts = append(opts, ablo.OnlyFields(holder.Fields...))
	}
	lease, err := model.TryLease(ctx, holder.ID, opts...)
	if err == nil {
		return time.Time{}, lease.Release()
	}
	if !errors.Is(err, ablo.ErrClaimed) {
		return time.Time{}, err
	}
	if refused, ok := errors.AsType[*ablo.Error](err); ok && refused.HeldByClaim != nil && refused.HeldByClaim.ClaimID == holder.ClaimID {
		return fromMillis(refused.HeldByClaim.DeclaredAt), nil
	}
	return time.Time{}, nil
}

func fromMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

func printClaims(w io.Writer, lines []claimLine) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROW\tSTATE\tWHO\tFIELDS\tSINCE\tEXPIRES\tFOR")
	for _, l := range lines {
		fields := cmp.Or(strings.Join(l.Fields, ","), "all")
		cells := []string{plain(l.ID), l.State, plain(l.Actor), plain(fields), timeText(l.Since), timeText(l.ExpiresAt), plain(l.Description)}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
