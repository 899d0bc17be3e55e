// Command bench measures surewrite beside other Go SDKs, and prints Markdown
// tables that show each speed goal as met or missed. See docs/performance.md.
package main

//go:generate go tool -modfile=../tools/go.mod oapi-codegen -generate types,client -package oapi -o oapi/oapi.gen.go openapi.yaml
//go:generate go tool ogen -loglevel error -config ogen.yaml -package ogen -target ogen -clean openapi.yaml

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"time"
)

// settings say how long to measure.
type settings struct {
	rounds int
	turn   time.Duration // how long one client runs in one round
	quick  bool
}

// A benchmark measures one piece of work and adds its lines to the report.
type benchmark struct {
	name string
	run  func(context.Context, settings, *report) error
}

func main() {
	os.Clearenv() // some clients read keys, headers and proxies from it
	if err := run(os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out, progress io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&s.rounds, "rounds", 9, "interleaved rounds, of which the median is shown")
	flags.DurationVar(&s.turn, "turn", 25*time.Millisecond, "how long one client runs in one round")
	flags.BoolVar(&s.quick, "quick", false, "only check that everything runs and decodes; the figures mean nothing")
	pattern := flags.String("filter", "", "run only the work whose name matches this `regexp`, such as list100/.*/memory")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`; samples carry the label client")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose work with -filter", flags.Arg(0))
	}
	if s.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	if s.quick {
		s.rounds, s.turn = 1, time.Millisecond
	}
	filter, err := regexp.Compile(*pattern)
	if err != nil {
		return fmt.Errorf("-filter: %w", err)
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	var r report
	for _, b := range benchmarks() {
		if !filter.MatchString(b.name) {
			continue
		}
		fmt.Fprintln(progress, b.name)
		r.work = b.name
		if err := b.run(context.Background(), s, &r); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	if r.work == "" {
		return fmt.Errorf("no work matches -filter %q", *pattern)
	}
	fmt.Fprintf(out, "%s, %s/%s, GOMAXPROCS %d, rounds: %d.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), s.rounds)
	if s.quick {
		fmt.Fprintln(out, "This was a quick run: its figures and verdicts mean nothing.")
	}
	r.print(out)
	return nil
}

func benchmarks() []benchmark {
	var all []benchmark
	for _, via := range []route{memory, loopback} {
		all = append(all, writes(via)...)
		all = append(all, reads(via, "task", newTask)...)
		all = append(all, reads(via, "small", newSmall)...)
		all = append(all, reads(via, "wide", newWide)...)
		all = append(all, reads(via, "nested", newNested)...)
		all = append(all, reads(via, "text", newText)...)
		all = append(all, reads(via, "fields", newFields)...)
	}
	return append(all, scenarios()...)
}
