package transfer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	goccy "github.com/goccy/go-json"
	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
)

// barStep is how many rows pass between updates of a bar that has no total.
const barStep = 1000

type exportFlags struct {
	format string
	where  []string
	query  ablo.Query
}

func exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export MODEL",
		Short: "Print a model's rows as JSON Lines or CSV",
		Long: `Export prints rows in a form that import reads back. It reads page by page, so it is not a
snapshot. In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front.

A filter is a field, one of = != < <= > >= and a value. "ownerId=" selects the rows where
an optional field has no value, and "ownerId!=" those where it has one.`,
		Example: `  surewrite export tasks > tasks.jsonl
  surewrite export tasks --format csv --where status=todo --where 'points>=3' > open.csv`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "jsonl", "jsonl or csv")
	flags.StringArrayVar(&f.where, "where", nil, "a filter such as status=todo; may be repeated, and all must hold")
	flags.StringVar(&f.query.OrderBy, "order-by", "", "the field to sort by")
	flags.BoolVar(&f.query.Desc, "desc", false, "reverse the order")
	flags.IntVar(&f.query.Limit, "limit", 0, "stop after this many rows; 0 is all")
	return cmd
}

// rowWriter writes rows in one format. Rows may stay in a buffer until finish.
type rowWriter interface {
	write(row json.RawMessage) error
	finish() error
}

func (f *exportFlags) run(cmd *cobra.Command, model string) error {
	if f.format != "csv" && f.format != "jsonl" {
		return errors.New("pass --format csv or --format jsonl")
	}
	from, err := openTable(cmd.Context(), model)
	if err != nil {
		return err
	}
	for _, filter := range f.where {
		clause, err := from.clause(filter)
		if err != nil {
			return fmt.Errorf("--where %q: %w", filter, err)
		}
		f.query.Where = append(f.query.Where, clause)
	}
	var out rowWriter = &jsonLinesWriter{out: bufio.NewWriter(cmd.OutOrStdout()), table: from, values: members{}}
	if f.format == "csv" {
		out = newCSVWriter(cmd.OutOrStdout(), from)
	}
	display := cmd.ErrOrStderr()
	if isTerminal(cmd.OutOrStdout()) {
		display = io.Discard // a bar would break up the rows
	}
	bar := newBar(display, "exporting", -1)
	count := 0
	for row, err := range from.All(cmd.Context(), f.query) {
		if err == nil {
			err = out.write(row.Data)
		}
		if err != nil {
			_ = bar.Clear()
			return fmt.Errorf("the export is incomplete: %w", err)
		}
		count++
		if count%barStep == 0 {
			_ = bar.Set(count)
		}
	}
	_ = bar.Clear()
	if err := out.finish(); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Exported %d rows from %s.\n", count, model)
	return nil
}

var (
	filterParts = regexp.MustCompile(`(?s)^([^=!<>]+)(==?|!=|<=|>=|<|>)(.*)$`)
	comparisons = map[string]func(field string, value any) ablo.Clause{
		"=": ablo.Eq, "==": ablo.Eq, "!=": ablo.Ne, "<": ablo.Lt, "<=": ablo.Le, ">": ablo.Gt, ">=": ablo.Ge,
	}
)

// clause reads a filter, whose value is typed like a cell of its field.
func (t *table) clause(filter string) (ablo.Clause, error) {
	parts := filterParts.FindStringSubmatch(filter)
	if parts == nil {
		return ablo.Clause{}, errors.New("write a field, one of = != < <= > >= and a value, as in status=todo")
	}
	name, err := t.fieldNamed(parts[1])
	if err != nil {
		return ablo.Clause{}, err
	}
	operator, cell := parts[2], parts[3]
	if operator == "=" && strings.IndexAny(cell, "<>") == 0 {
		return ablo.Clause{}, errors.New("write <= or >= to compare, or == for a value that starts with < or >")
	}
	if operator == "<" && strings.HasPrefix(cell, ">") {
		return ablo.Clause{}, errors.New("write != in place of <>")
	}
	if strings.HasSuffix(parts[1], " ") { // as in "points >= 3"
		cell = strings.TrimLeft(cell, " ")
	}
	encoded, err := notation{}.value(t.fields[name], cell)
	switch {
	case err != nil:
		// The advice for a cell names flags that only import has.
		if doubt, _, namesFlag := strings.Cut(err.Error(), ": pass "); namesFlag {
			return ablo.Clause{}, fmt.Errorf("%q %s: write it like 1234.5, 2027-04-03 or 2027-04-03T09:30:00Z", cell, doubt)
		}
		return ablo.Clause{}, fmt.Errorf("%q %w", cell, err)
	case encoded == null && operator[0] == '=':
		return ablo.IsNull(name), nil
	case encoded == null && operator == "!=":
		return ablo.IsNotNull(name), nil
	}
	var value any
	err = json.Unmarshal([]byte(encoded), &value)
	return comparisons[operator](name, value), err
}

type jsonLinesWriter struct {
	out   *bufio.Writer
	table *table

	// These are used again for each row.
	values members
	line   bytes.Buffer
}

func (w *jsonLinesWriter) write(row json.RawMessage) error {
	clear(w.values)
	if err := goccy.Unmarshal(row, &w.values); err != nil {
		return err
	}
	if w.table.asImported(w.values) {
		lines := json.NewEncoder(w.out)
		lines.SetEscapeHTML(false)
		return lines.Encode(w.values)
	}
	if err := json.Compact(&w.line, row); err != nil {
		return err
	}
	w.line.WriteByte('\n')
	_, err := w.line.WriteTo(w.out)
	return err
}

func (w *jsonLinesWriter) finish() error { return w.out.Flush() }
