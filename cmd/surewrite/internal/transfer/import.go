package transfer

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
)

type importFlags struct {
	format, key, decimal, dates, zone string
	ignored, defaulted                []string
	upsert, dryRun                    bool
}

func importCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import MODEL FILE",
		Short: "Load a CSV or JSON Lines file into a model",
		Long: `Import checks the whole file against the schema, and then creates a row for each of its rows.
If it is interrupted, the same command goes on where it stopped and writes no row twice.

A CSV file needs a header that names the model's fields. JSON Lines has one object a line.
A FILE of - is standard input, which needs --format, and --key unless you pass --upsert.`,
		Example: `  surewrite import tasks tasks.csv
  surewrite import tasks tasks.csv --dates dmy --ignore Notes --dry-run
  surewrite import tasks tasks.jsonl --upsert`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "", "csv or jsonl (default: by the file's extension)")
	flags.StringVar(&f.key, "key", "", "the name by which a later run finds this import (default: the file's name)")
	flags.StringVar(&f.decimal, "decimal", "", `the decimal mark in CSV numbers: "." or ","`)
	flags.StringVar(&f.dates, "dates", "", "the order in CSV dates such as 03/04/2027: dmy or mdy")
	flags.StringVar(&f.zone, "zone", "", "the time zone of CSV dates that have none, such as UTC or Europe/Oslo")
	flags.StringArrayVar(&f.ignored, "ignore", nil, "a column to leave out; may be repeated")
	flags.StringArrayVar(&f.defaulted, "has-default", nil, "a field that the database fills where a row has no value for it; may be repeated")
	flags.BoolVar(&f.upsert, "upsert", false, "also update the rows that exist; every row needs an id")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the file and print its rows as JSON Lines, without writing")
	cmd.MarkFlagsMutuallyExclusive("key", "upsert")
	return cmd
}

var formatByExtension = map[string]string{".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}

func checkFormat(format string) error {
	if format != "csv" && format != "jsonl" {
		return errors.New("pass --format csv or --format jsonl")
	}
	return nil
}

func (f *importFlags) notation() (n notation, err error) {
	n = notation{decimal: f.decimal, dates: f.dates}
	switch {
	case !slices.Contains([]string{"", ".", ","}, f.decimal):
		err = errors.New(`--decimal takes "." or ","`)
	case !slices.Contains([]string{"", "dmy", "mdy"}, f.dates):
		err = errors.New("--dates takes dmy or mdy")
	case f.zone != "":
		n.zone, err = time.LoadLocation(f.zone)
	}
	return n, err
}

func (f *importFlags) run(cmd *cobra.Command, model, path string) error {
	format := cmp.Or(f.format, formatByExtension[strings.ToLower(filepath.Ext(path))])
	written, err := f.notation()
	if err := cmp.Or(err, checkFormat(format)); err != nil {
		return err
	}
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path) //nolint:gosec // The user names the file.
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	} else if f.key == "" && !f.upsert && !f.dryRun {
		return errors.New("standard input has no name by which to resume the import: pass --key")
	}
	into, err := openTable(cmd.Context(), model)
	if err != nil {
		return err
	}
	if err := into.markDefaulted(f.defaulted); err != nil {
		return err
	}
	rows, err := newSpool()
	if err != nil {
		return err
	}
	defer rows.discard()

	reader := rowReader{table: into, notation: written, ignored: f.ignored, upsert: f.upsert, messages: cmd.ErrOrStderr()}
	if err := reader.read(cmd.Context(), input, format, rows); err != nil {
		return fmt.Errorf("nothing was written from %s:\n%w", path, err)
	}
	switch {
	case f.dryRun:
		return printRows(cmd, rows)
	case f.upsert:
		return upsert(cmd, into, rows)
	}
	return create(cmd, into, cmp.Or(f.key, filepath.Base(path)), rows)
}

func printRows(cmd *cobra.Command, rows *spool) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	for row, err := range rows.all() {
		if err := cmp.Or(err, cmd.Context().Err()); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n", row.data)
	}
	err := out.Flush()
	fmt.Fprintf(cmd.ErrOrStderr(), "Checked %d rows; nothing was written.\n", rows.count)
	return err
}

func create(cmd *cobra.Command, into *table, key string, rows *spool) error {
	values := func(yield func(json.RawMessage, error) bool) {
		for row, err := range rows.all() {
			if !yield(row.data, err) {
				return
			}
		}
	}
	bar := newBar(cmd.ErrOrStderr(), "importing", max(rows.count, 1))
	report, err := into.Import(cmd.Context(), key, values, ablo.OnImportProgress(func(p ablo.ImportProgress) {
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
	advice := "Run the same command to go on; no row is written twice"
	switch stopped, began := errors.AsType[*ablo.ImportError](err); {
	case !began:
		return err
	case errors.Is(err, ablo.ErrInputChanged):
		advice = "A file of this name was imported before with other rows. Pass --upsert to update rows by id, or another --key to add all of these as new rows"
	case errors.Is(stopped.Err, ablo.ErrExists):
		advice = "Pass --upsert to update the rows that exist"
	}
	if bad, ok := errors.AsType[*ablo.ImportRowsError](err); ok {
		err = fmt.Errorf("lines %d to %d: %w", rows.lineOf(bad.Rows.First), rows.lineOf(bad.Rows.Last), err)
	}
	return fmt.Errorf("%w\n%s", err, advice)
}
