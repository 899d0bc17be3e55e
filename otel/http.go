package otel

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/surewrite/surewrite"
)

var (
	knownMethods = []string{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"}
	defaultPorts = map[string]string{"http": "80", "https": "443"}
)

// httpAttributes are those that OpenTelemetry requires of an HTTP client's span.
// The URL ends in the route, since the real path and query hold row ids and values.
func httpAttributes(o surewrite.Observation) []attribute.KeyValue {
	server, err := url.Parse(o.Server)
	if err != nil {
		return nil
	}
	method, route, _ := strings.Cut(o.Operation, " /")
	if !slices.Contains(knownMethods, method) {
		method = "_OTHER"
	}
	port, _ := strconv.Atoi(cmp.Or(server.Port(), defaultPorts[server.Scheme])) // a parsed URL's port is digits
	return []attribute.KeyValue{
		attribute.String("http.request.method", method),
		attribute.String("server.address", server.Hostname()),
		attribute.Int("server.port", port),
		attribute.String("url.full", o.Server+route),
	}
}
