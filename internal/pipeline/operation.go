package pipeline

import (
	"net/http"
	"slices"
	"strings"
)

// operationOf names a request by its route, since its path holds ids.
func (p *Pipeline) operationOf(req *http.Request) (operation, model string) {
	segments := strings.Split(p.routeOf(req), "/")
	for _, route := range p.service.Routes {
		if strings.Count(route, "/") != len(segments) {
			continue
		}
		pattern := strings.Split(route[1:], "/")
		if !slices.EqualFunc(pattern, segments, segmentMatches) {
			continue
		}
		if i := slices.Index(pattern, "{model}"); i >= 0 {
			model = ModelLabel(segments[i])
		}
		return req.Method + " " + route, model
	}
	return req.Method, ""
}

func segmentMatches(pattern, segment string) bool {
	return pattern == segment || strings.HasPrefix(pattern, "{")
}

// ModelLabel gives a model one spelling in observations, since Ablo ignores its case.
func ModelLabel(model string) string { return strings.ToLower(model) }
