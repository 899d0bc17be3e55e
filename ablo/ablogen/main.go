// Ablogen turns an Ablo schema into Go structs, model constructors and
// typed fields.
//
//	//go:generate go tool ablogen
//
// It reads the schema deployed for ABLO_API_KEY, at ABLO_API_URL if that is set,
// or a saved copy. Run it with -h for the flags.
//
// The output depends only on the models' shapes, so a schema push that changes none causes no drift.
// Give -check the flags that the file was generated with. It exits with 1 if the file is missing or out
// of date, whatever its line endings. Any other failure exits with 2. The output is replaced
// atomically, and only if ablogen wrote it.
//
// # Types
//
//	string   string
//	number   float64
//	boolean  bool
//	date     time.Time
//	enum     a named string or float64 type, with constants, Values and Valid
//	json     json.RawMessage, as is an unknown type or an enum of both text and numbers
//
// An optional field is a pointer, unless its type can be nil already. Every struct has an ID, and
// relations add no fields. A model whose fields the schema does not list becomes an alias of
// ablo.Fields.
//
// A create leaves out nil, a zero time and an unset enum, and sends "", 0 and false. A field that
// -has-default names is generated as an optional one. Clearing it later stores null, and not the
// default.
//
// The type in -type is predeclared (int64), is in the same package (Address), or follows its import
// path (example.com/money.Amount). It may start with [] or map[string]. Leave out the *, since an
// optional field becomes a pointer by itself.
//
// # Names
//
//	OwnerID                        ownerId or owner_id
//	X2fa                           2fa, which has no capital to start with
//	UserID_userId, UserID_user_id  userId and user_id in one model
//	Task_status                    the enum status of Task, beside a model TaskStatus
//	TaskOp_x3c                     the value < of the enum op
//	TaskFieldStatus                a constant that holds the plain name of a field
//
// If two fields would get the same name, both are renamed, so that old code stops compiling and cannot
// reach the wrong field.
//
// A field whose name a json tag cannot hold, such as one with a quote or a comma, is an error. Leave it
// out with -skip, and reach it through ablo.Fields.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"io"
	"os"
	"path/filepath"
)

// Exit statuses follow diff: 1 is a difference and 2 is trouble.
const (
	exitDrift   = 1
	exitTrouble = 2
)

const toStdout = "-"

type config struct {
	schema, save, out, pkg string
	skip, defaulted        []string
	types                  typeChoices
	check                  bool
}

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := config{types: typeChoices{}}
	flags := flag.NewFlagSet("ablogen", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&c.schema, "schema", "", "read this saved `file`, not the schema deployed for ABLO_API_KEY")
	flags.StringVar(&c.save, "save", "", "save the schema to this `file`, and generate nothing")
	flags.StringVar(&c.out, "out", "models.gen.go", "write this `file`; - is standard output")
	flags.StringVar(&c.pkg, "package", os.Getenv("GOPACKAGE"), "the package `name`; go generate supplies it")
	flags.BoolVar(&c.check, "check", false, "write nothing, and exit with 1 if the output file is out of date")
	flags.Func("skip", "leave out this `model`, or model.field; may be repeated", func(name string) error {
		c.skip = append(c.skip, name)
		return nil
	})
	flags.Func("has-default", "let a create leave out this `model.field`, which the database fills; may be repeated", func(name string) error {
		c.defaulted = append(c.defaulted, name)
		return nil
	})
	flags.Func("type", "give a field a Go type, as `model.field=Type`; may be repeated", c.types.add)
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitTrouble
	}
	err := c.validate(flags.Args())
	if err == nil {
		err = c.execute(ctx, stdout)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "ablogen:", err)
	if errors.Is(err, errDrift) {
		return exitDrift
	}
	return exitTrouble
}

func (c config) validate(extra []string) error {
	switch {
	case len(extra) > 0:
		return fmt.Errorf("unexpected argument %q: name a saved schema with -schema", extra[0])
	case c.check && (c.save != "" || c.out == toStdout):
		return errors.New("-check compares a Go file, so it cannot go with -save or -out -")
	case c.save != "" && filepath.Ext(c.save) == ".go":
		return fmt.Errorf("-save writes JSON, and %s is a Go file: name the code with -out", c.save)
	case c.save != "":
		return nil
	case c.pkg == "":
		return errors.New("no package name: pass -package, or run under go generate")
	case !token.IsIdentifier(c.pkg) || c.pkg == "_":
		return fmt.Errorf("%q is not a Go package name", c.pkg)
	}
	return nil
}

func (c config) execute(ctx context.Context, stdout io.Writer) error {
	schema, err := loadSchema(ctx, c.schema)
	if err != nil {
		return err
	}
	if c.save != "" {
		return saveSchema(c.save, schema)
	}
	code, err := generate(schema.Models, c)
	switch {
	case err != nil:
		return err
	case c.check:
		return checkCode(c.out, code)
	case c.out == toStdout:
		_, err = stdout.Write(code)
		return err
	}
	return writeCode(c.out, code)
}
