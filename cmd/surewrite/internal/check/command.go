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
func Command() *cobra.Command { return command(http.DefaultTransport, probes) }

func command(network http.RoundTripper, chosen []probe) *cobra.Command {
	var flags settings
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test that a server does what the SDK assumes",
		Long: `Check tests the SDK's guesses against the server of ABLO_API_KEY and ABLO_API_URL.
Each line says holds, fails or skipped, what was seen, and which calls depend on it.
A star marks a guess that safety rests on. The exit status is 1 if a check fails.

With --write it tests your own database, on rows that it creates and deletes.
Otherwise, if ABLO_MANAGEMENT_KEY is set, it works in a scratch branch on Ablo's
storage, which does not test your database. With neither it only reads.
It removes what it made, also on Ctrl-C, and spends at most 600 operations.`,
		Example: `  surewrite check --write --model tasks       # test your database
  ABLO_MANAGEMENT_KEY=mk_... surewrite check  # test Ablo in a scratch branch
  surewrite check --no-branch                 # only read
  surewrite check --write --json > report.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), flags, network, chosen, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&flags.model, "model", "", "the model to test with (default: the one whose fields allow most checks)")
	cmd.Flags().BoolVar(&flags.write, "write", false, "test the database behind ABLO_API_KEY, by creating, changing and deleting rows of its own")
	cmd.Flags().BoolVar(&flags.noBranch, "no-branch", false, "make no scratch branch, even if ABLO_MANAGEMENT_KEY is set")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print a JSON report, which holds no secret and no user data")
	return cmd
}
