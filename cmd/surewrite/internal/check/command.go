// Package check tests what the SDK assumes about Ablo against a running server.
package check

import (
	"net/http"

	"github.com/spf13/cobra"
)

// settings are the command's flags.
type settings struct {
	model                 string
	write, noBranch, json bool
}

// Command returns the check subcommand.
func Command() *cobra.Command { return command(http.DefaultTransport) }

func command(network http.RoundTripper) *cobra.Command {
	var flags settings
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test that a server does what the SDK assumes",
		Long: `Check tests the SDK's guesses against the server of ABLO_API_KEY and ABLO_API_URL.
Each line says holds, fails or skipped, what was seen, and which calls depend on it.
The exit status is 1 if a check fails.

It works in a scratch branch that it makes and removes, also on Ctrl-C. If it
cannot have one it only reads, unless you give --write. It spends at most 300 operations.`,
		Example: `  surewrite check
  surewrite check --json > report.json
  surewrite check --no-branch                        # only read
  surewrite check --no-branch --write --model tasks  # write rows of its own in the key's branch`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), flags, network, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&flags.model, "model", "", "the model to test with (default: the one whose fields allow most checks)")
	cmd.Flags().BoolVar(&flags.write, "write", false, "without a scratch branch, create, change and delete rows of its own in the key's branch")
	cmd.Flags().BoolVar(&flags.noBranch, "no-branch", false, "make no scratch branch")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print a JSON report, which holds no secret and no user data")
	return cmd
}
