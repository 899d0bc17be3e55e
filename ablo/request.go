package ablo

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// request is a generated builder's result and the body to send with it.
type request = pipeline.Request

// built takes the two results of a generated builder.
func built(req *http.Request, err error) request { return pipeline.Built(req, err) }

// fetch sends r and decodes the reply. See pipeline.Fetch.
func fetch[R any](ctx context.Context, pipe *pipeline.Pipeline, r request, o *pipeline.Options, whole func(*R) bool) (R, pipeline.Result, error) {
	return pipeline.Fetch(ctx, pipe, r, o, whole)
}

// optional returns nil for a zero value, which the builders then leave out.
func optional[V comparable](value V) *V {
	var zero V
	if value == zero {
		return nil
	}
	return &value
}

var groupPattern = regexp.MustCompile(`(?s)^[a-z][a-z0-9_]*:.+$`)

// checkGroup refuses a name that Ablo does not take for a sync group.
func checkGroup(name string) error {
	if !groupPattern.MatchString(name) {
		return fmt.Errorf(`the sync group %.50q is not a lower-case kind, a colon and an id, such as "org:acme"`, name)
	}
	return checkText("sync group", name)
}

// checkText refuses bytes that JSON would silently replace, and NUL, which Postgres cannot store.
func checkText(what string, texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("the %s is not valid UTF-8", what)
		}
		if strings.ContainsRune(text, 0) {
			return fmt.Errorf("the %s holds a NUL character", what)
		}
	}
	return nil
}

// choice is a generated enumeration.
type choice interface {
	~string
	Valid() bool
}

// checkChoice refuses a value that is set and is none of its type's, which allowed spells out.
func checkChoice[C choice](what string, value C, allowed string) error {
	if value != "" && !value.Valid() {
		return fmt.Errorf("the %s %.50q is not %s", what, value, allowed)
	}
	return nil
}
