// Import loads a JSON Lines file into a model, with a progress bar.
//
//	go run ./examples/import [-live] [-model tasks] [-key name] [file.jsonl]
//
// It runs on the simulator, and makes up rows if it is given no file. With
// -live it uses the hosted API and ABLO_API_KEY; if it is then interrupted, the
// same command goes on where it stopped.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var (
	live  = flag.Bool("live", false, "use the hosted API with ABLO_API_KEY, and not the simulator")
	model = flag.String("model", "tasks", "the model to load into")
	key   = flag.String("key", "", "the name of this import (default: the file's name)")
)

func main() {
	flag.Parse()
	if err := start(); err != nil {
		fmt.Fprintln(os.Stderr, "import:", err)
		os.Exit(1)
	}
}

func start() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	var input io.ReadSeeker
	switch {
	case flag.NArg() == 1:
		file, err := os.Open(flag.Arg(0))
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	case flag.NArg() > 1 || *live:
		return errors.New("name one file, after any flags")
	default:
		input = madeUp(20_000)
	}
	client := ablotest.New().Client()
	if *live {
		if client, err = ablo.NewClient(); err != nil {
			return err
		}
	}
	report, err := load(ctx, ablo.NewModel[record](client, *model), cmp.Or(*key, filepath.Base(flag.Arg(0))), input, os.Stderr)
	if err != nil {
		return err
	}
	fmt.Printf("ok: %d rows written, %d were already in\n", report.Written, report.Skipped)
	return nil
}

func load(ctx context.Context, into *ablo.Model[record], key string, input io.ReadSeeker, bar io.Writer) (ablo.ImportReport, error) {
	file := &jsonLines{file: input}
	total, err := file.count()
	if err != nil {
		return ablo.ImportReport{}, err
	}
	report, err := into.Import(ctx, key, file.records(), ablo.OnImportProgress(func(p ablo.ImportProgress) {
		const width = 30
		done := p.Written + p.Skipped
		fmt.Fprintf(bar, "\r[%-*s] %d/%d", width, strings.Repeat("#", done*width/max(total, done)), done, total)
	}))
	if report.Written+report.Skipped > 0 {
		fmt.Fprintln(bar)
	}
	if bad, ok := errors.AsType[*ablo.ImportRowsError](err); ok {
		first, last := file.lineOf(bad.Rows.First), file.lineOf(bad.Rows.Last)
		if first == last {
			return report, fmt.Errorf("line %d: %w", first, err)
		}
		return report, fmt.Errorf("lines %d to %d: %w", first, last, err)
	}
	return report, err
}

func madeUp(rows int) io.ReadSeeker {
	var text []byte
	for n := 1; n <= rows; n++ {
		text = fmt.Appendf(text, `{"title": "Task %d", "count": %d}`+"\n", n, n%7)
	}
	return bytes.NewReader(text)
}
