package transfer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"
)

type importFlags struct {
	readOptions
	format, key, zone           string
	encodingName, separatorName string
	defaulted                   []string
	dryRun                      bool
}

func importCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import MODEL FILE",
		Short: "Load a CSV, JSON Lines or JSON file into a model",
		Long: `Import checks the whole file against the schema, and then creates a row for each of its rows.
If it is interrupted, the same command goes on where it stopped and writes no row twice.

A CSV file needs a header that names the model's fields. JSON Lines has one object a line,
and a JSON file is one array of objects. UTF-16 with a byte order mark needs no --encoding.
A FILE of - is standard input, which needs --format, and --key as its name.`,
		Example: `  surewrite import tasks tasks.csv
  surewrite import tasks tasks.csv --dates dmy --ignore Notes --dry-run
  surewrite import tasks tasks.jsonl --upsert`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "", "csv, tsv, jsonl or json (default: by the file's extension)")
	flags.StringVar(&f.key, "key", "", "the name by which a later run finds this import (default: the file's name)")
	flags.StringVar(&f.notation.decimal, "decimal", "", `the decimal mark in CSV numbers: "." or ","`)
	flags.StringVar(&f.notation.dates, "dates", "", "the order in dates such as 03/04/2027: dmy or mdy")
	flags.StringVar(&f.zone, "zone", "", "the time zone of times that have none, such as UTC or Europe/Oslo")
	flags.StringVar(&f.encodingName, "encoding", "", "the file's encoding, such as windows-1252 or shift_jis (default: UTF-8)")
	flags.StringVar(&f.separatorName, "separator", "", `what parts CSV cells: one character, or "tab" (default: by the header)`)
	flags.StringVar(&f.quoting, "quoting", "", "how CSV cells hold special characters: quotes, none, or backslash as in a dump of Postgres or MySQL (default: quotes)")
	flags.IntVar(&f.headerLine, "header-line", 0, "the line of the CSV header; what is above it is left out")
	flags.StringArrayVar(&f.nulls, "null", nil, "a CSV cell that stands for no value, such as NULL; may be repeated")
	flags.StringArrayVar(&f.verbatim, "verbatim", nil, "a CSV column whose cells are data even if they look like notes or damage; may be repeated")
	flags.StringArrayVar(&f.ignored, "ignore", nil, "a column to leave out; may be repeated")
	flags.StringArrayVar(&f.defaulted, "has-default", nil, "a field that the database fills where a row has no value for it; may be repeated")
	flags.BoolVar(&f.upsert, "upsert", false, "update the rows whose ids exist, and create the rest")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the file and print its rows as JSON Lines, without writing")
	return cmd
}

var formatByExtension = map[string]string{".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}

// parse checks the flags, and fills in the options that follow from them.
func (f *importFlags) parse() (err error) {
	if f.format == "tsv" {
		f.format, f.separatorName = "csv", cmp.Or(f.separatorName, "tab")
	}
	switch name := []rune(f.separatorName); {
	case f.separatorName == "tab", f.separatorName == `\t`:
		f.givenSeparator = '\t'
	case len(name) == 1 && !strings.ContainsRune("\" \r\n", name[0]):
		f.givenSeparator = name[0]
	case len(name) > 0:
		return errors.New(`--separator takes "tab", or one character other than a quote or a space`)
	}
	if f.encodingName != "" {
		if f.encoding, err = htmlindex.Get(f.encodingName); err != nil {
			return fmt.Errorf("--encoding takes a name such as windows-1252, shift_jis or utf-16le, and not %q", f.encodingName)
		}
	}
	switch {
	case !slices.Contains([]string{"", ".", ","}, f.notation.decimal):
		err = errors.New(`--decimal takes "." or ","`)
	case !slices.Contains([]string{"", "dmy", "mdy"}, f.notation.dates):
		err = errors.New("--dates takes dmy or mdy")
	case !slices.Contains([]string{"", "quotes", "none", "backslash"}, f.quoting):
		err = errors.New("--quoting takes quotes, none or backslash")
	case f.headerLine < 0:
		err = errors.New("--header-line counts from 1")
	case f.zone != "":
		f.notation.zone, err = time.LoadLocation(f.zone)
	}
	return err
}

func (f *importFlags) run(cmd *cobra.Command, model, path string) error {
	if err := f.parse(); err != nil {
		return err
	}
	key := f.key
	if path != "-" {
		key = cmp.Or(key, filepath.Base(path))
	} else if key == "" && !f.upsert && !f.dryRun {
		return errors.New("standard input has no name by which to resume the import: pass --key")
	}
	input, stop := openInput(cmd.Context(), path, cmd.InOrStdin())
	defer stop()
	if err := checkIsText(input, path); err != nil {
		return err
	}
	format := cmp.Or(f.format, formatByExtension[strings.ToLower(filepath.Ext(path))])
	if !slices.Contains([]string{"csv", "jsonl", "json"}, format) {
		return errors.New("pass --format with csv, tsv, jsonl or json")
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

	reader := rowReader{readOptions: f.readOptions, table: into, messages: cmd.ErrOrStderr()}
	if err := reader.read(cmd.Context(), input, format, rows); err != nil {
		return fmt.Errorf("nothing was written from %s:\n%w", path, err)
	}
	switch {
	case f.dryRun:
		return printRows(cmd, rows)
	case f.upsert:
		return upsert(cmd, into, key, rows, respelling{table: into, isCSV: format == "csv", verbatim: f.verbatim})
	}
	return create(cmd, into, key, rows)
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
