// Package dev is the subcommand that serves both simulators on one local port.
package dev

import (
	"time"

	"github.com/spf13/cobra"
)

const help = `Serve simulated Ablo and Postwind, with Ablo's stream, on one port of this
machine until Ctrl-C. Any number of Go programs and HTTP clients can share it.
Ablo's own socket and browser clients cannot yet run against it.

Standard output gets five NAME=value lines once the server is ready:
ABLO_API_URL, ABLO_API_KEY, ABLO_MANAGEMENT_KEY, POSTWIND_URL and POSTWIND_KEY.
Open the URL in a browser to search rows, and see changes, claims and why requests failed.

With --database, Ablo behaves as it does in production, in front of your own
Postgres: writes are queued, and reads lag behind them.

Seed and data files are named <model>.jsonl and hold one JSON row with its id on
each line, as "surewrite export --format jsonl" writes them. A model that has a
file in the data folder ignores its seed. To start one model afresh, stop the
server and delete its file.

With --data, the rows, idempotency keys and commit records of Ablo's root branch
outlive a restart. A watch or a cursor from before it gets an error, and minted
keys have expired. A server that is killed loses the writes since its last save,
which can be made again under the same keys. Without --data, positions count
from 1 again, so discard saved cursors.

The log is kept in memory, and grows with each write until the server stops.
Without --schema, "surewrite import" takes only the fields that a model's rows
already have.`

const examples = `  surewrite dev > dev.env &
  surewrite dev --database 200ms --schema schema.json --seed tasks.jsonl --data .surewrite
  surewrite dev --generation 0.55 --latency 80ms --rate-limit 600/12s --lose-replies 0.1`

// settings holds the flags.
type settings struct {
	addr        string
	allowRemote bool
	hosts       []string
	schema      string
	seeds       []string
	data        string
	connected   bool // whether --database was given
	databaseLag time.Duration
	generation  string
	latency     time.Duration
	rateLimit   string
	loseReplies float64
}

// Command returns the subcommand.
func Command() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:     "dev",
		Short:   "Run simulated Ablo and Postwind on a local port",
		Long:    help,
		Example: examples,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.connected = cmd.Flags().Changed("database")
			return serve(cmd.Context(), s, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.addr, "addr", "127.0.0.1:7411", "listen on this `host:port`; port 0 picks a free one")
	flags.BoolVar(&s.allowRemote, "allow-remote", false, "allow an --addr beyond loopback; whoever reaches it can read and write every row")
	flags.StringSliceVar(&s.hosts, "allow-host", nil, "answer to this host `name` too, besides localhost and IP addresses")
	flags.StringVar(&s.schema, "schema", "", "hold writes to the schema in this `file`, as ablogen -save writes it")
	flags.StringArrayVar(&s.seeds, "seed", nil, "start with the rows at this `path`: a <model>.jsonl file or a folder of them; may be repeated")
	flags.StringVar(&s.data, "data", "", "keep rows in this `folder` across restarts")
	flags.DurationVar(&s.databaseLag, "database", 0, "play a connected Postgres whose writes stay queued for about this `lag`, such as 200ms or 0")
	flags.StringVar(&s.generation, "generation", "newest", "play this `version` of Ablo: newest or 0.55")
	flags.DurationVar(&s.latency, "latency", 0, "delay each request by this long, such as 80ms")
	flags.StringVar(&s.rateLimit, "rate-limit", "", "allow each participant this many `requests/window`, such as 600/12s")
	flags.Float64Var(&s.loseReplies, "lose-replies", 0, "lose this `share` of replies, from 0 to 1, after the request took effect")
	return cmd
}
