package campaign

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// object is a JSON object of Ablo's protocol, open to any change.
type object = map[string]any

// front stands before an episode's simulator, and plays a server that differs from it in one way.
type front struct {
	*episode
	differ func(*passage)
	memory sync.Map
}

// passage is one request and its reply. A request that differ does not answer is forwarded as it then stands.
type passage struct {
	*front
	req   *http.Request
	raw   []byte
	body  object // nil if the request has none
	reply object
	sent  *httptest.ResponseRecorder
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := &passage{front: f, req: r.Clone(r.Context())}
	var err error
	if p.raw, err = io.ReadAll(r.Body); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	p.body = decodeObject(p.raw)
	if f.differ(p); p.sent == nil {
		p.forward()
	}
	maps.Copy(w.Header(), p.sent.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(p.sent.Code)
	_ = json.NewEncoder(w).Encode(p.reply) // the caller may have gone
}

func decodeObject(data []byte) (decoded object) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded) // no body and null both give nil
	return decoded
}

// forward asks the simulator, and returns its reply for changing.
func (p *passage) forward() object {
	req, body := p.req.Clone(p.req.Context()), p.raw
	if p.body != nil {
		body = must(json.Marshal(p.body))
	}
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	p.sent = serve(p.ablo, req)
	p.reply = decodeObject(p.sent.Body.Bytes())
	return p.reply
}

// refuse replaces the reply, and keeps the simulator's headers if it was asked.
func (p *passage) refuse(status int, code string) {
	if p.sent == nil {
		p.sent = httptest.NewRecorder()
		p.sent.Header().Set("Content-Type", "application/json")
	}
	p.sent.Code, p.reply = status, object{"type": "AbloError", "code": code, "message": "Refused."}
}

func (p *passage) key() string { return p.req.Header.Get("Idempotency-Key") }

func (p *passage) is(method, pathPart string) bool {
	return p.req.Method == method && strings.Contains(p.req.URL.Path, pathPart)
}

// wrote forwards the request, and reports whether it was a write that succeeded.
func (p *passage) wrote() bool { return p.forward()["object"] == "commit_receipt" }

// replayed forwards the request, and reports whether it repeated a write that had been applied.
func (p *passage) replayed() bool {
	before := p.ablo.Applied(p.key())
	return p.wrote() && before > 0
}

// seenBefore reports whether an earlier call had the same name.
func (p *passage) seenBefore(name string) bool {
	_, seen := p.memory.LoadOrStore(name, true)
	return seen
}

// operations returns those of a commit, or the body of a write on a model's route.
func (p *passage) operations() []object {
	if p.key() != "" && p.body != nil && p.body["operations"] == nil {
		return []object{p.body}
	}
	return objects(p.body["operations"])
}

// record forwards the request, and returns the commit record that it asked for, if any.
func (p *passage) record() object {
	if reply := p.forward(); p.is(http.MethodGet, "/commits/") && reply["status"] != nil {
		return reply
	}
	return object{}
}

// events forwards the request, and returns the page of the log that it asked for, if any.
func (p *passage) events() []object {
	if reply := p.forward(); p.is(http.MethodGet, "/logs") {
		return objects(reply["data"])
	}
	return nil
}

// overlook sends a stale write again without the guards that fired, if the server is to miss each of its conflicts.
func (p *passage) overlook(missed func(conflict object) bool, guards func() []object) {
	name := p.key() + string(p.raw)
	if rewritten, ok := p.memory.Load(name); ok && p.ablo.Applied(p.key()) > 0 { // a repeat must have the same bytes
		p.body = rewritten.(object)
		return
	}
	if p.forward()["code"] != "stale_context" {
		return
	}
	for _, conflict := range objects(p.reply["conflicts"]) {
		if !missed(conflict) {
			return
		}
		for _, guard := range guards() {
			if guard["readAt"] != nil && (guard["id"] == nil || guard["id"] == conflict["id"]) {
				guard["readAt"] = conflict["observedSyncId"]
			}
		}
	}
	if p.wrote() {
		p.memory.Store(name, p.body)
	}
}

// head is the last position that reads show.
func (p *passage) head() int64 {
	if last := p.ablo.LastChanges(1); len(last) > 0 {
		return last[0].Position
	}
	return 0
}

// objects returns the members of a JSON list.
func objects(list any) (members []object) {
	items, _ := list.([]any)
	for _, item := range items {
		if member, ok := item.(object); ok {
			members = append(members, member)
		}
	}
	return members
}

// integer returns zero for anything but a whole number.
func integer(value any) int64 {
	number, _ := value.(json.Number)
	n, _ := number.Int64()
	return n
}

// remove deletes the named members from each object.
func remove(from []object, names ...string) {
	for _, o := range from {
		for _, name := range names {
			delete(o, name)
		}
	}
}
