package dev

import "github.com/spf13/cobra"

// Command returns the subcommand.
func Command() *cobra.Command { return &cobra.Command{Use: "dev"} }
