package postwindtest

// List is a list that the server created.
type List struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// IssuedKey is an API key that the server created, without its secret.
type IssuedKey struct {
	ID, Name string
	Revoked  bool
}

// Lists returns a project's lists, oldest first.
func (s *Server) Lists(project string) []List {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]List{}, s.lists[project]...)
}

// Launches returns how often a campaign was launched.
func (s *Server) Launches(project, campaign string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.launches[resource{project, campaign}]
}

// Verifications returns how often a domain was verified.
func (s *Server) Verifications(project, domain string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.verifications[resource{project, domain}]
}

// APIKeys returns the API keys created in a project, revoked ones too, oldest first.
func (s *Server) APIKeys(project string) []IssuedKey {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := make([]IssuedKey, len(s.issued[project]))
	for i, key := range s.issued[project] {
		keys[i] = IssuedKey{ID: key.id, Name: key.name, Revoked: key.revoked}
	}
	return keys
}
