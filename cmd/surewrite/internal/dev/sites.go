package dev

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// refuseOtherSites keeps web pages in the developer's browser away from the
// rows. The simulators take any key, so it guards the APIs as well as the page.
func refuseOtherSites(hosts []string, next http.Handler) http.Handler {
	hosts = append([]string{"localhost"}, hosts...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A site can point its own name at this machine, and the browser then sees one origin.
		name := (&url.URL{Host: r.Host}).Hostname()
		allowed := slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, name) })
		if !allowed && net.ParseIP(name) == nil {
			http.Error(w, "surewrite dev answers to this host name only with --allow-host.", http.StatusForbidden)
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
			http.Error(w, "surewrite dev does not answer pages of other sites.", http.StatusForbidden)
			return
		}
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
