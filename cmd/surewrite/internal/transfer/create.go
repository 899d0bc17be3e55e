package transfer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
)

func create(cmd *cobra.Command, into *table, key string, rows *spool) error {
	earlier, err := into.earlierImport(cmd.Context(), key)
	if err != nil {
		return err
	}
	values := func(yield func(json.RawMessage, error) bool) {
		for row, err := range rows.all() {
			if !yield(row.data, err) {
				return
			}
		}
	}
	bar := newBar(cmd.ErrOrStderr(), "importing", max(rows.count, 1))
	report, err := cmp.Or(earlier, into.Model).Import(cmd.Context(), key, values, ablo.OnImportProgress(func(p ablo.ImportProgress) {
		_ = bar.Set(p.Written + p.Skipped)
	}))
	_ = bar.Clear()
	out := cmd.OutOrStdout()
	switch {
	case err != nil:
		return explainStop(err, rows)
	case report.Written == 0 && report.Skipped > 0:
		fmt.Fprintf(out, "Nothing was written: all %d rows were imported by an earlier run named %q. To write them again, pass --upsert or another --key.\n", report.Skipped, key)
	case report.Skipped > 0:
		fmt.Fprintf(out, "Imported %d rows into %s; an earlier run had imported the other %d.\n", report.Written, into.Name(), report.Skipped)
	default:
		fmt.Fprintf(out, "Imported %d rows into %s.\n", report.Written, into.Name())
	}
	return nil
}

// explainStop adds the lines at fault and the way to go on.
func explainStop(err error, rows *spool) error {
	var advice string
	switch stopped, began := errors.AsType[*ablo.ImportError](err); {
	case !began:
		return err
	case errors.Is(err, ablo.ErrInputChanged):
		advice = "A file of this name was imported before with other rows, or read with other flags or by another release. To finish that import, use the flags and the release that began it. Pass --upsert to update rows by id, or another --key to add all of these as new rows"
	case errors.Is(stopped.Err, ablo.ErrExists):
		advice = "Pass --upsert to update the rows that exist"
	default:
		advice = adviceAfter(stopped.Err)
	}
	if bad, ok := errors.AsType[*ablo.ImportRowsError](err); ok {
		err = fmt.Errorf("lines %d to %d: %w", rows.lineOf(bad.Rows.First), rows.lineOf(bad.Rows.Last), err)
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// adviceAfter tells a row that would be refused again from a failure that may pass.
func adviceAfter(err error) string {
	if errors.Is(err, ablo.ErrInvalid) || errors.Is(err, ablo.ErrDuplicate) || errors.Is(err, errEditedSince) || errors.Is(err, errRespelled) {
		return "Correct that, and then run the command again; no row is written twice"
	}
	return "Run the same command to go on; no row is written twice"
}
