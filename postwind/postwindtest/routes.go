package postwindtest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// Guess: every route but POST /lists, all bodies, and the codes of their errors.
func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for route, operation := range map[string]http.HandlerFunc{
		"POST /lists":                 named(s.createList),
		"GET /lists":                  s.listLists,
		"POST /campaigns/{id}/launch": s.counted(s.launches, "launched"),
		"GET /campaigns/{id}":         s.getCampaign,
		"POST /domains/{id}/verify":   s.counted(s.verifications, "verified"),
		"POST /api-keys":              named(s.createAPIKey),
		"GET /api-keys":               s.listAPIKeys,
		"DELETE /api-keys/{id}":       s.revokeAPIKey,
	} {
		pattern := strings.Replace(route, " ", " /api/v1/projects/{project}", 1)
		mux.Handle(pattern, s.endpoint(operation))
		s.network.Serves(pattern)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(http.StatusNotFound, "not_found", "There is no such route.").write(w)
	})
	return mux
}

func resourceOf(r *http.Request) resource { return resource{r.PathValue("project"), r.PathValue("id")} }

// named hands create the name in the request's body.
func named(create func(w http.ResponseWriter, r *http.Request, name string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Name string `json:"name"`
		}
		body, _ := io.ReadAll(r.Body) // already in memory
		switch {
		case json.Unmarshal(body, &in) != nil:
			invalid("body", "invalid", "The body is not a JSON object with a text as its name.").write(w)
		case strings.TrimSpace(in.Name) == "":
			invalid("name", "required", "The name is empty.").write(w)
		default:
			create(w, r, in.Name)
		}
	}
}

func (s *Server) createList(w http.ResponseWriter, r *http.Request, name string) {
	project := r.PathValue("project")
	s.mu.Lock()
	list := List{ID: s.newID("list_"), Name: name}
	s.lists[project] = append(s.lists[project], list)
	s.mu.Unlock()
	w.Header().Set("Location", r.URL.EscapedPath()+"/"+list.ID)
	reply(w, http.StatusCreated, list)
}

func (s *Server) listLists(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, map[string][]List{"data": s.Lists(r.PathValue("project"))})
}

type state struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

// counted is an action on any id, which adds each run to runs.
func (s *Server) counted(runs map[resource]int, status string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		target := resourceOf(r)
		s.mu.Lock()
		runs[target]++
		s.mu.Unlock()
		reply(w, http.StatusOK, state{target.id, status})
	}
}

func (s *Server) getCampaign(w http.ResponseWriter, r *http.Request) {
	campaign, status := resourceOf(r), "draft"
	if s.Launches(campaign.project, campaign.id) > 0 {
		status = "launched"
	}
	reply(w, http.StatusOK, state{campaign.id, status})
}

// issuedKey is an API key that the server created.
type issuedKey struct {
	id, name string
	caller
}

func (s *Server) createAPIKey(w http.ResponseWriter, r *http.Request, name string) {
	project := r.PathValue("project")
	s.mu.Lock()
	key, secret := &issuedKey{id: s.newID("key_"), name: name}, s.newID("pw_test_")
	s.callers[secret] = &key.caller
	s.issued[project] = append(s.issued[project], key)
	s.issuedByID[resource{project, key.id}] = key
	s.mu.Unlock()
	w.Header().Set("Location", r.URL.EscapedPath()+"/"+key.id)
	w.Header().Set("Cache-Control", "no-store")
	reply(w, http.StatusCreated, map[string]string{"id": key.id, "name": name, "key": secret})
}

func (s *Server) listAPIKeys(w http.ResponseWriter, r *http.Request) {
	working := []map[string]string{}
	s.mu.Lock()
	for _, key := range s.issued[r.PathValue("project")] {
		if !key.revoked {
			working = append(working, map[string]string{"id": key.id, "name": key.name})
		}
	}
	s.mu.Unlock()
	reply(w, http.StatusOK, map[string][]map[string]string{"data": working})
}

func (s *Server) revokeAPIKey(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	key := s.issuedByID[resourceOf(r)]
	if key != nil {
		key.revoked = true
	}
	s.mu.Unlock()
	if key == nil {
		refuse(http.StatusNotFound, "not_found", "The project has no such API key.").write(w)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
