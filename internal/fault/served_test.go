package fault

import "testing"

func TestInjectRefusesARouteThatNothingServes(t *testing.T) {
	for route, want := range map[string]bool{
		"": true, "PATCH": true, "HEAD": true, "/": true, "PATCH /m/": true, "/m/tasks/t1": true, "/{a}/{b}/{c}": true,
		"GET /m/{rest...}": true, "GET /%6d/tasks": true, "POST /files/a/b": true, "POST /files/{$}": true,
		"PUT": false, "PATCH /model/": false, "PATCH /m/tasks": false, "PATCH /m/tasks/t1/": false, "GET /m/tasks/": false,
		"GET /m": false, "GET /m/{$}": false, "POST /m/": false, "POST /files": false,
	} {
		n := NewNetwork(nil, 1, nil)
		n.Serves("PATCH /m/{model}/{id}", "GET /m/{model}", "POST example.test/files/")
		func() {
			defer func() {
				if p := recover(); (p == nil) != want {
					t.Errorf("route %q: panic %v, want accepted %v", route, p, want)
				}
			}()
			n.Inject(Fault{Route: route, LoseReply: true})
		}()
	}
}
