// Package inspect holds the commands that show what happened on a server: claims, outcome and tail.
package inspect

import (
	"errors"

	"github.com/spf13/cobra"
)

// Commands returns claims, outcome and tail.
func Commands() []*cobra.Command {
	return []*cobra.Command{claimsCommand(), outcomeCommand(), tailCommand()}
}

// checkTarget refuses an empty model or --id, as from a shell variable that is not set, which would select everything.
func checkTarget(cmd *cobra.Command, model, id string) error {
	if model == "" {
		return errors.New("the model's name is empty")
	}
	if id == "" && cmd.Flags().Changed("id") {
		return errors.New("--id is empty: name a row, or leave the flag out")
	}
	return nil
}
