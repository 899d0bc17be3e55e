package transfer

import (
	"encoding/json"
	"fmt"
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
}

func tailCommand() *cobra.Command {
	var after string
	var fromBeginning bool
	cmd := &cobra.Command{
		Use:   "tail MODEL",
		Short: "Print a model's changes as they come",
		Long: `Tail prints one JSON object for each change, until Ctrl-C. The data of an update may hold
only the fields that were written. Pass a line's cursor to --after to go on from there.`,
		Example: `  surewrite tail tasks
  surewrite tail tasks --from-beginning | jq -r .id`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			start := ablo.FromNow()
			if fromBeginning {
				start = ablo.FromBeginning()
			} else if after != "" {
				start = ablo.AfterCursor(after)
			}
			return tail(cmd, args[0], start)
		},
	}
	cmd.Flags().StringVar(&after, "after", "", "start after the change with this cursor")
	cmd.Flags().BoolVar(&fromBeginning, "from-beginning", false, "start at the oldest change in the log")
	cmd.MarkFlagsMutuallyExclusive("after", "from-beginning")
	return cmd
}

func tail(cmd *cobra.Command, model string, start ablo.Start) error {
	client, err := ablo.NewClient()
	if err != nil {
		return err
	}
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetEscapeHTML(false)
	fmt.Fprintf(cmd.ErrOrStderr(), "Watching %s; Ctrl-C stops.\n", model)
	for event, err := range ablo.NewModel[json.RawMessage](client, model).Watch(cmd.Context(), start) {
		if cmd.Context().Err() != nil {
			break
		}
		if err == nil {
			err = out.Encode(changeLine{event.At, event.Op, event.RowID, event.Data, event.Actor, event.Position, event.Cursor})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
