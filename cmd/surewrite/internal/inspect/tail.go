package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
)

// changeLine is what tail prints for a change.
type changeLine struct {
	At       time.Time       `json:"at"`
	Op       ablo.ChangeOp   `json:"op"`
	ID       string          `json:"id"`
	Data     json.RawMessage `json:"data,omitempty"`
	Actor    string          `json:"actor,omitempty"`
	Position int64           `json:"position"`
	Cursor   string          `json:"cursor"`
	// Changed is set only when one row is followed.
	Changed []fieldChange `json:"changed,omitzero"`
}

type tailFlags struct {
	id, after                       string
	fromBeginning, noFollow, asJSON bool
}

func tailCommand() *cobra.Command {
	var flags tailFlags
	cmd := &cobra.Command{
		Use:   "tail MODEL",
		Short: "Print the changes to a model, or to one row",
		Long: `Tail prints one JSON object for each change, until Ctrl-C. The data of an update may hold
only the fields that were written. Pass a line's cursor to --after to go on from there.

With --id it prints one row's changes as text: who made each, and which fields changed.
A ? stands for an earlier value that the log did not show.`,
		Example: `  surewrite tail tasks
  surewrite tail tasks --from-beginning | jq -r .id
  surewrite tail tasks --id t1 --no-follow`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return tail(cmd, args[0], flags) },
	}
	cmd.Flags().StringVar(&flags.id, "id", "", "print only this row's changes")
	cmd.Flags().StringVar(&flags.after, "after", "", "start after the change with this cursor")
	cmd.Flags().BoolVar(&flags.fromBeginning, "from-beginning", false, "start at the oldest change in the log")
	cmd.Flags().BoolVar(&flags.noFollow, "no-follow", false, "replay the log, and stop at its end")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON with --id too")
	cmd.MarkFlagsMutuallyExclusive("after", "from-beginning")
	return cmd
}

func (f tailFlags) start() ablo.Start {
	switch {
	case f.after != "":
		return ablo.AfterCursor(f.after)
	case f.fromBeginning, f.noFollow:
		return ablo.FromBeginning()
	}
	return ablo.FromNow()
}

func tail(cmd *cobra.Command, model string, flags tailFlags) error {
	if err := checkTarget(cmd, model, flags.id); err != nil {
		return err
	}
	client, err := ablo.NewClient()
	if err != nil {
		return err
	}
	read := client.Log.All
	if !flags.noFollow {
		read = client.Log.Watch
		fmt.Fprintf(cmd.ErrOrStderr(), "Watching %s; Ctrl-C stops.\n", plain(model))
	}
	var row rowHistory
	printed := false
	for change, err := range read(cmd.Context(), flags.start(), ablo.LogFilter{Model: model}) {
		if cmd.Context().Err() != nil && !flags.noFollow {
			return nil
		}
		if err != nil {
			return err
		}
		if change.Op == ablo.ChangeGroupAdded || change.Op == ablo.ChangeGroupRemoved || flags.id != "" && change.RowID != flags.id {
			continue
		}
		if change.Op == ablo.ChangeDelete {
			change.Data = nil
		}
		line := changeLine{At: change.At, Op: change.Op, ID: change.RowID, Data: change.Data, Actor: change.Actor, Position: change.Position, Cursor: change.Cursor}
		if flags.id != "" {
			line.Changed = row.apply(change)
		}
		if flags.id == "" || flags.asJSON {
			err = printJSON(cmd.OutOrStdout(), line)
		} else {
			err = line.printText(cmd.OutOrStdout())
		}
		if err != nil {
			return err
		}
		printed = true
	}
	if !printed {
		fmt.Fprintln(cmd.ErrOrStderr(), "The log shows this key no such change.")
	}
	return nil
}

func (l changeLine) printText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s by %s\n", timeText(l.At), plain(string(l.Op)), plain(cmp.Or(l.Actor, "an unknown writer")))
	for _, field := range l.Changed {
		fmt.Fprintf(&text, "    %s: %s -> %s\n", plain(field.Field), cmp.Or(jsonText(field.From), "?"), jsonText(field.To))
	}
	if l.Data == nil && l.Op == ablo.ChangeUpdate {
		text.WriteString("    (the log does not say what changed)\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
