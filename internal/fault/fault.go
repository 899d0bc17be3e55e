// Package fault puts an unreliable network in front of an HTTP handler: it
// loses requests and replies, delays them, answers in the handler's place, and
// keeps a log of what passed. It knows no particular API.
package fault

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/surewrite/surewrite/simtest"
)

// Fault is declared in a public package so that users can read its fields.
type Fault = simtest.Fault

func validate(f *Fault) error {
	switch {
	case !(f.Chance >= 0 && f.Chance <= 1): // also NaN
		return fmt.Errorf("its Chance %v is not between 0 and 1", f.Chance)
	case f.Times < 0:
		return fmt.Errorf("its Times %d is negative", f.Times)
	case f.Delay < 0:
		return fmt.Errorf("its Delay %v is negative", f.Delay)
	case f.LateEffect < 0:
		return fmt.Errorf("its LateEffect %v is negative", f.LateEffect)
	case f.LateEffect > 0 && f.Status == 0:
		return errors.New("it has a LateEffect but no Status")
	case f.Status != 0 && (f.Status < 200 || f.Status > 599):
		return fmt.Errorf("its Status %d is not between 200 and 599", f.Status)
	case f.Status == 0 && (f.Code != "" || f.Body != "" || len(f.Header) > 0):
		return errors.New("it has a Code, Body or Header but no Status")
	case f.Code != "" && f.Body != "":
		return errors.New("it has both Code and Body; choose one")
	case f.LoseRequest && f.LoseReply, (f.LoseRequest || f.LoseReply) && f.Status != 0:
		return errors.New("it has more than one of LoseRequest, LoseReply and Status; inject a fault for each")
	case f.LoseRequest && f.AfterEffect:
		return errors.New("a lost request has no effect; use LoseReply in place of LoseRequest and AfterEffect")
	case !f.LoseRequest && !f.LoseReply && f.Status == 0 && f.Delay == 0:
		return errors.New("it does nothing; set LoseRequest, LoseReply, Status or Delay")
	}
	return nil
}

// strikesLate reports whether the handler runs before the fault shows.
func strikesLate(f *Fault) bool { return f.LoseReply || f.AfterEffect && f.LateEffect == 0 }

func clone(f *Fault) *Fault {
	c := *f
	c.Header = f.Header.Clone()
	return &c
}

// armed is an injected fault with its compiled route and its count of hits.
type armed struct {
	fault   *Fault
	selects func(*http.Request) bool
	hits    int
	inside  bool // a failure of the server itself: Operate applies it, not the network
}

func arm(f *Fault) (*armed, error) {
	if err := validate(f); err != nil {
		return nil, err
	}
	selects, err := compileRoute(f.Route)
	if err != nil {
		return nil, fmt.Errorf("its Route %q: %w", f.Route, err)
	}
	return &armed{fault: clone(f), selects: selects}, nil
}

// routeMatch tells a true match from the redirects and 404s of a ServeMux.
type routeMatch struct{ http.Handler }

func compileRoute(route string) (selects func(*http.Request) bool, err error) {
	if route == "" {
		return func(*http.Request) bool { return true }, nil
	}
	method, _, hasPath := strings.Cut(route, "/")
	switch strings.TrimRight(method, " \t") {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		if !hasPath {
			method = strings.TrimSpace(method)
			return func(r *http.Request) bool { return r.Method == method }, nil
		}
		if method == strings.TrimSpace(method) {
			return nil, errors.New("want a space between the method and the path")
		}
	case "":
	default:
		return nil, errors.New(`want an upper-case method, a path that starts with "/", or both`)
	}
	if strings.Contains(route, "?") {
		return nil, errors.New("a route cannot select by query")
	}

	defer func() { // ServeMux reports a bad pattern only by panicking
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	mux := http.NewServeMux()
	mux.Handle(route, routeMatch{})
	return func(r *http.Request) bool {
		h, _ := mux.Handler(r)
		_, ok := h.(routeMatch)
		return ok
	}, nil
}
