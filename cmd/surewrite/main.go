// Surewrite runs the simulators locally, checks a server against what the SDK
// assumes, moves rows in and out of files, and shows what happened to a row or a write.
// Run "surewrite help" for its commands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/cmd/surewrite/internal/check"
	"github.com/surewrite/surewrite/cmd/surewrite/internal/dev"
	"github.com/surewrite/surewrite/cmd/surewrite/internal/inspect"
	"github.com/surewrite/surewrite/cmd/surewrite/internal/transfer"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal lets a command clean up, and a second one ends it at once.
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:           "surewrite",
		Short:         "Develop against, check, load and inspect an Ablo server",
		Long:          "Commands that talk to Ablo read ABLO_API_KEY, and ABLO_API_URL for a server other than the hosted one.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(check.Command(), dev.Command())
	root.AddCommand(transfer.Commands()...)
	root.AddCommand(inspect.Commands()...)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "surewrite:", err)
		os.Exit(1)
	}
}
