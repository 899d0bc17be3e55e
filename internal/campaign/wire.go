package campaign

import (
	"encoding/json"
	"net/http"
	"strings"
)

// checkNoEmptyUpdate fails on an update that names no field. Ablo drops one
// before it looks at claims, guards or keys, so its success proves nothing.
func (x *exchange) checkNoEmptyUpdate() {
	type operation struct {
		Action string
		Data   map[string]json.RawMessage
	}
	var sent struct{ Operations []operation }
	switch {
	case forPostwind(x.req):
	case x.req.Method == http.MethodPatch:
		sent.Operations = []operation{{Action: "update"}}
		_ = json.Unmarshal(x.body, &sent.Operations[0]) // a body that is not JSON has no field either
	case strings.HasSuffix(x.req.URL.Path, "/commits"):
		_ = json.Unmarshal(x.body, &sent) // the simulator refuses what is not JSON
	}
	for _, op := range sent.Operations {
		if op.Action == "update" && len(op.Data) == 0 {
			x.failf("empty update (%s %s %.300s)", x.req.Method, x.req.URL.Path, x.body)
		}
	}
}
