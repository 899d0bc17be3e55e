package transfer

import "github.com/spf13/cobra"

// Commands returns import, export and tail.
func Commands() []*cobra.Command { return nil }
