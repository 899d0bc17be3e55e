package fault

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Serves names [http.ServeMux] patterns that the handler answers. Once it has
// been called, [Network.Inject] refuses a fault whose route meets none of them,
// because a fault that never strikes lets a test pass without testing anything.
func (n *Network) Serves(patterns ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.served = append(n.served, patterns...)
}

// reaches reports whether route selects some request that the handler answers.
func (n *Network) reaches(route string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	selected := parsePattern(route)
	return n.served == nil || slices.ContainsFunc(n.served, func(served string) bool { return selected.overlaps(parsePattern(served)) })
}

// pattern is the set of requests that a ServeMux pattern matches, on any host.
type pattern struct {
	method   string // empty for all
	segments []string
	open     bool // one or more further segments follow
}

func parsePattern(text string) pattern {
	before, path, _ := strings.Cut(text, "/")
	p := pattern{segments: strings.Split(path, "/")}
	if end := strings.IndexAny(before, " \t"); end >= 0 {
		p.method = before[:end]
	} else if before == text {
		p.method = text
	}
	last := len(p.segments) - 1
	switch end := p.segments[last]; {
	case end == "{$}":
		p.segments[last] = ""
	case end == "" || strings.HasSuffix(end, "...}"):
		p.segments, p.open = p.segments[:last], true
	}
	return p
}

func (p pattern) overlaps(other pattern) bool {
	if !p.takes(other.method) && !other.takes(p.method) {
		return false
	}
	if len(p.segments) > len(other.segments) {
		p, other = other, p
	}
	for i, segment := range p.segments {
		if !segmentsOverlap(segment, other.segments[i]) {
			return false
		}
	}
	if len(p.segments) < len(other.segments) {
		return p.open
	}
	return p.open == other.open
}

func (p pattern) takes(method string) bool {
	return p.method == "" || p.method == method || p.method == http.MethodGet && method == http.MethodHead
}

func segmentsOverlap(a, b string) bool {
	if strings.HasPrefix(a, "{") || strings.HasPrefix(b, "{") {
		return a != "" && b != "" // a wildcard does not match the end of a path
	}
	plainA, errA := url.PathUnescape(a)
	plainB, errB := url.PathUnescape(b)
	return a == b || errA == nil && errB == nil && plainA == plainB
}
